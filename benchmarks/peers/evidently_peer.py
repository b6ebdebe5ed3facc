"""Runs in Evidently's environment. Like Headwater, it already holds the reference when timed."""

import io
import json
import resource
import sys
import time

import numpy as np
import pandas as pd
import psycopg2
from evidently import DataDefinition, Dataset, Report
from evidently.metrics import ValueDrift

asked = json.load(sys.stdin)
columns = asked["columns"]
connection = psycopg2.connect(**asked["database"])


def megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def read(table):
    """By COPY, the quickest way into pandas."""
    copied = io.BytesIO()
    query = f"COPY (SELECT {', '.join(columns)} FROM {table}) TO STDOUT CSV HEADER"
    connection.cursor().copy_expert(query, copied)
    copied.seek(0)
    return pd.read_csv(copied)


def psi_by_deciles(old, new):
    edges = np.quantile(old.dropna(), np.arange(1, 10) / 10, method="inverted_cdf")
    old, new = (
        np.bincount(np.where(each.isna(), 10, np.searchsorted(edges, each)), minlength=11)
        / len(each)
        for each in (old, new)
    )
    old, new = np.where(old, old, 1e-4), np.where(new, new, 1e-4)
    return float(np.sum((new - old) * np.log(new / old)))


idle, frame = megabytes(), read("reference")
numbers = list(frame.select_dtypes("number"))
texts = [name for name in columns if name not in numbers]
definition = DataDefinition(numerical_columns=numbers, categorical_columns=texts)
reference, seconds = Dataset.from_pandas(frame, definition), []
for _ in range(asked["rounds"]):
    began = time.perf_counter()
    current = read("orders")
    report = Report([ValueDrift(column=name, method="psi") for name in columns])
    found = report.run(Dataset.from_pandas(current, definition), reference).dict()["metrics"]
    seconds.append(time.perf_counter() - began)
peak = megabytes()
answers = {name: float(metric["value"]) for name, metric in zip(columns, found, strict=True)}
answers |= {name: psi_by_deciles(frame[name], current[name]) for name in numbers}
print(json.dumps({"seconds": min(seconds), "answers": answers, "megabytes": peak, "idle": idle}))
