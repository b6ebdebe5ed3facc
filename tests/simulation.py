"""A generated estate of pipelines, and the events that it sends when well and when broken.

It knows nothing of how Headwater groups: a fault spreads only through what each job does with
the inputs that it finds.
"""

import json
import random
from bisect import bisect_left
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import count
from operator import itemgetter
from uuid import UUID

from tests.factories import WAREHOUSE, assertions, dataset, parent, run_event

FIRST_DAY = datetime(2026, 1, 5, tzinfo=UTC)
MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)
FAULTS = ("fails", "stops", "hangs", "partial", "empty", "bad values", "drops a column")
COLUMNS = ("id", "amount", "placed_at")
RETRIES = 2


@dataclass
class Table:
    name: str
    inputs: list["Table"]
    starts: timedelta
    takes: timedelta
    rows: int
    waits: bool  # For its inputs, as in one DAG. Otherwise it runs by the clock.
    has_rule: bool
    has_check: bool
    loads_a_day: int = 1


@dataclass
class Outcome:
    """What one run left behind, for the jobs that read it."""

    ended_at: datetime | None = None  # None if it loaded nothing.
    scale: float = 1
    has_bad_values: bool = False
    lacks_a_column: bool = False
    faults: set[str] = field(default_factory=set)  # The tables whose faults have reached it.


def estate(size, chance, hourly_share=0.0):
    """Sources, then layers that read earlier ones. Tables with many readers gain more."""
    tables, readable = [], []
    for number in range(size):
        inputs = []
        if number >= size // 5:
            picks = chance.choices(readable, k=chance.choice([1, 1, 2, 2, 3]))
            inputs = list({table.name: table for table in picks}.values())
        is_hourly = all(each.loads_a_day > 1 for each in inputs) and chance.random() < (
            0.8 if inputs else hourly_share
        )
        ready = max((each.starts + each.takes for each in inputs), default=None)
        first_start = chance.randint(1, 10 if is_hourly else 180) * MINUTE
        table = Table(
            f"shop.t{number}",
            inputs,
            starts=ready + (ready - min(each.starts for each in inputs)) / 4
            if ready
            else first_start,
            takes=chance.randint(2, 6 if is_hourly else 25) * MINUTE,
            rows=round(10 ** chance.uniform(3, 6)),
            waits=chance.random() < 0.7,
            has_rule=chance.random() < 0.4,
            has_check=chance.random() < 0.4,
            loads_a_day=24 if is_hourly else 1,
        )
        tables.append(table)
        if table.starts < (30 * MINUTE if is_hourly else 6 * HOUR):
            readable += [table, *inputs]
    return tables


def definitions(tables, chance):
    """Rules for some tables, and a report on one in five of those that nothing reads."""
    read = {each.name for table in tables for each in table.inputs}
    allowances = {1: ("26h", "28h"), 24: ("2h", "4h")}
    documents = []
    for table in tables:
        document = {"dataset": table.name, "namespace": WAREHOUSE}
        if table.has_rule:
            warn_after, error_after = allowances[table.loads_a_day]
            document["freshness"] = {"warn_after": warn_after, "error_after": error_after}
        documents.append(document)
        if table.name not in read and chance.random() < 0.2:
            documents.append({"report": f"Report on {table.name}", "datasets": table.name})
    return json.dumps(documents)


class Pipelines:
    """`demand(table, moment)` scales a source's rows; `flakiness` is how often a try fails."""

    def __init__(self, tables, seed, demand=lambda table, moment: 1, flakiness=0.0):
        self.tables, self.demand, self.flakiness = tables, demand, flakiness
        self.chance, self.ids = random.Random(seed), count(seed << 64)

    def day(self, number, faults=None):
        """Its events in order of time, and what became of each table's last run."""
        events, outcomes = [], {}
        for table in self.tables:
            for slot in range(table.loads_a_day):
                begins = FIRST_DAY + number * DAY + slot * HOUR
                fault = (faults or {}).get(table.name)
                inputs = [self._as_read(each, table, slot, outcomes) for each in table.inputs]
                outcomes[table.name, slot] = self._run(table, begins, inputs, fault, events)
        last = {table.name: outcomes[table.name, table.loads_a_day - 1] for table in self.tables}
        return sorted(events, key=lambda event: event["eventTime"]), last

    def _as_read(self, source, reader, slot, outcomes):
        if source.loads_a_day == reader.loads_a_day:
            return outcomes[source.name, slot]
        hours = [outcomes[source.name, hour].scale for hour in range(source.loads_a_day)]
        return Outcome(FIRST_DAY, sum(hours) / len(hours))

    def _run(self, table, begins, inputs, fault, events):
        chance = self.chance
        outcome = Outcome(faults={name for each in inputs for name in each.faults})
        start = begins + table.starts + chance.expovariate(1) * MINUTE
        if table.waits:
            if not all(each.ended_at for each in inputs):
                return outcome
            start = max([start, *(each.ended_at + MINUTE for each in inputs)])
        if fault:
            outcome.faults.add(table.name)
        if fault == "stops":
            return outcome

        # The first input is the driving one; the others are looked up, and lose a few rows.
        scales = [each.scale if each.ended_at else 0 for each in inputs]
        scale = (
            scales[0] * (0.9 + 0.1 * min(scales) / (scales[0] or 1))
            if inputs
            else self.demand(table, begins)
        )
        outcome.scale = scale * {"partial": chance.uniform(0.2, 0.6), "empty": 0}.get(fault, 1)
        outcome.has_bad_values = fault == "bad values" or any(
            each.has_bad_values for each in inputs
        )
        outcome.lacks_a_column = fault == "drops a column"
        took = table.takes * (0.6 + 0.4 * min(outcome.scale, 3)) * chance.lognormvariate(0, 0.12)
        error = self._error(table, inputs, fault)
        dag = {"run": {"runId": str(UUID(int=next(self.ids)))}}
        for number in range(1, RETRIES + 2):
            airflow = {
                "dagRun": {"run_id": str(begins)},
                "task": {"retries": RETRIES},
                "taskInstance": {"try_number": number},
            }
            run = {"job": f"build_{table.name}", "run_id": str(UUID(int=next(self.ids)))}
            run |= {"airflow": airflow, "parent": parent(dag)}
            events.append(run_event("START", start, **run))
            if fault == "hangs":
                return outcome
            is_flaky = number <= RETRIES and chance.random() < self.flakiness
            if not (error or is_flaky):
                break
            failed = {"message": error or "connection reset by peer"}
            events.append(run_event("FAIL", start + took / 5, errorMessage=failed, **run))
            start += took / 5 + 5 * MINUTE
        else:
            return outcome

        outcome.ended_at = start + took
        columns = COLUMNS[:-1] if outcome.lacks_a_column else COLUMNS
        output = dataset(
            table.name,
            outputStatistics={
                "rowCount": round(table.rows * outcome.scale * chance.gauss(1, 0.02))
            },
            schema={"fields": [{"name": name, "type": "text"} for name in columns]},
        )
        names = [each.name for each in table.inputs]
        events.append(run_event(at=outcome.ended_at, inputs=names, outputs=[output], **run))
        if table.has_check or fault == "bad values":
            results = assertions(id=not outcome.has_bad_values)
            tested = [dataset(table.name, dataQualityAssertions=results)]
            checked_at, run_id = outcome.ended_at + MINUTE / 2, str(UUID(int=next(self.ids)))
            events.append(
                run_event(at=checked_at, job=f"test_{table.name}", inputs=tested, run_id=run_id)
            )
        return outcome

    def _error(self, table, inputs, fault):
        if fault == "fails":
            return "permission denied"
        if any(each.lacks_a_column for each in inputs):
            return f'column "{COLUMNS[-1]}" does not exist'
        # Of the jobs that run by the clock, some fail on a missing input, and some load nothing.
        is_strict = table.rows % 2
        return (
            "no data for the interval"
            if is_strict and not all(each.ended_at for each in inputs)
            else ""
        )


def play(api, move_to, events, start, end, step, chance):
    """Sends each step's events in a random order, and lets the worker judge and deliver."""
    from outbox.delivery import deliver_due

    while start < end:
        start += step
        due = events[: bisect_left(events, start.isoformat(), key=itemgetter("eventTime"))]
        events = events[len(due) :]
        chance.shuffle(due)
        move_to(start)
        for batch in range(0, len(due), 2_000):
            api.post(*due[batch : batch + 2_000])
        api.settle()
        move_to(start + MINUTE / 10)
        api.settle()
        deliver_due()
    return events


def begin(api, move_to, pipelines, days, chance):
    """Imports a healthy history. Returns its events that are still to come."""
    move_to(FIRST_DAY + days * DAY)
    api.apply(definitions(pipelines.tables, chance))
    history = [event for number in range(days) for event in pipelines.day(number)[0]]
    history.sort(key=itemgetter("eventTime"))
    return play(api, move_to, history, FIRST_DAY, FIRST_DAY + days * DAY, days * DAY, chance)


@dataclass
class Drill:
    faults: dict[str, str]
    incidents: list[tuple[str, str]]  # Of each that a fault reached: its root and first suspect.
    findings: int
    messages: int

    @property
    def is_one_a_fault(self):
        return len(self.incidents) == len(self.faults)

    @property
    def roots_found(self):
        return sum((name, name) in self.incidents for name in self.faults)


def drill(api, move_to, pipelines, day, chance):
    """Breaks one to three tables on that day, sees what is made of it, and undoes it all."""
    from django.db import transaction

    from incidents.models import Finding, Incident
    from outbox.models import Message

    read = [each for table in pipelines.tables for each in table.inputs]
    while True:
        # Half the faults strike tables by their number of readers, as those are the hard ones.
        struck = (chance.choice(chance.choice([read, pipelines.tables])) for _ in range(3))
        faults = {table.name: chance.choice(FAULTS) for table in [*struck][: chance.randint(1, 3)]}
        events, outcomes = pipelines.day(day, faults)
        # A fault below another may never get to show. Their effects may still meet.
        if all(outcomes[name].faults == {name} for name in faults):
            break
    reached = [name for name, outcome in outcomes.items() if outcome.faults]
    start = FIRST_DAY + day * DAY
    with transaction.atomic():
        play(api, move_to, events, start, start + 12 * HOUR, HOUR / 2, chance)
        found = Finding.objects.filter(dataset__name__in=reached, started_at__gte=start)
        standing = Incident.objects.filter(id__in=found.values("incident"), state="open")
        incidents = []
        for incident in standing.select_related("root_dataset"):
            suspects = api.get(f"incidents/{incident.id}")["investigation"]["suspects"]
            first = api.get(f"datasets/{suspects[0]['dataset']}")["name"]
            incidents.append((incident.root_dataset.name, first))
        opened = Message.objects.filter(created_at__gt=start + MINUTE, payload__step="trigger")
        result = Drill(faults, incidents, found.count(), opened.count())
        transaction.set_rollback(True)
    return result
