"""What the client costs a job: starting a command, and the SDK's share of a run."""

import statistics
import subprocess
import sys
import time

from tests.servers import HEADWATER, Server

STARTS = 10
JOB = """
import time
began = time.perf_counter()
from headwater import run
print(time.perf_counter() - began)
for _ in range(300):
    began = time.perf_counter()
    with run("load", reads="s3://lake/orders") as load, load.stage("copy"):
        load.writes("orders", rows=10, schema={f"column_{n}": "text" for n in range(20)})
        load.check("orders", "unique", True, column="column_0")
    print(time.perf_counter() - began)
    time.sleep(0.01)
"""


def seconds_of(command, environment):
    began = time.perf_counter()
    subprocess.run(command, env=environment, check=True, capture_output=True)
    return time.perf_counter() - began


def until_started(environment):
    """Until the wrapped command's first output, which is the delay that a job feels."""
    began = time.perf_counter()
    command = [HEADWATER, "run", "--job", "echo", "--", "echo"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=environment, **pipes) as wrapper:
        wrapper.stdout.readline()
        return time.perf_counter() - began


def median(measure, *arguments):
    return f"{statistics.median(measure(*arguments) for _ in range(STARTS)):.2f} s"


def figures(state, environment):
    yield f"{state}: headwater run, until the command speaks", median(until_started, environment)
    whole = [HEADWATER, "run", "--job", "true", "--", "true"]
    yield f"{state}: headwater run -- true, in all", median(seconds_of, whole, environment)
    job = subprocess.run(
        [sys.executable, "-c", JOB], env=environment, check=True, capture_output=True
    )
    importing, first, *others = (float(line) * 1000 for line in job.stdout.split())
    yield f"{state}: importing the SDK, then a first run", f"{importing:.0f} ms, {first:.1f} ms"
    cuts = statistics.quantiles(others, n=100)
    yield f"{state}: a later run", f"{cuts[49]:.1f} ms median, {cuts[94]:.1f} ms p95"


def run(folder):
    server = Server(folder)
    for command in ("run", "import"):
        words = [HEADWATER, command, "--help"]
        yield f"headwater {command} --help", median(seconds_of, words, server.environment)
    yield from figures("server down", server.environment)
    with server:
        yield from figures("server up", server.environment)
