import sys
import time
from typing import Any

import click

from headwater.connection import Connection
from headwater.errors import CannotDo

RESULTS = {"pass": "passed", "warn": "warned", "fail": "failed", "error": "could not run"}
LONGEST_PAUSE_SECONDS = 0.5


@click.command()
@click.argument("source")
@click.option("--timeout", default=3_600, show_default=True, help="Seconds to wait for the scan.")
def scan(source: str, timeout: int) -> None:
    """Crawl a source and run its checks now.

    Exit status: 1 if a check failed; else 2 if the crawl or a check could not be done.
    """
    server, began = Connection.from_environment(), time.monotonic()
    found = server.call("POST", "/scans", json={"source": source})
    while not found["ended_at"]:
        if (waited := time.monotonic() - began) > timeout:
            raise CannotDo(f"The scan has not ended after {timeout} s. It goes on in the server.")
        time.sleep(min(0.03 + waited / 50, LONGEST_PAUSE_SECONDS))
        found = server.call("GET", f"/scans/{found['id']}")
    server.wait_until_applied()
    if found["error"]:
        raise CannotDo(f"{source} was not scanned. {found['error']}")

    for fault in found["faults"]:
        click.echo(_in_words(fault))
    for problem in found["problems"]:
        click.echo(f"PROBLEM  {problem}")
    tally = found["tally"]
    results = ", ".join(f"{tally[key]:,} {words}" for key, words in RESULTS.items() if key in tally)
    click.echo(
        f"{source}: tables {found['table_count']:,}, new loads {found['load_count']:,}; "
        f"checks: {results or 'none'}; query time {found['query_seconds']:.1f} s."
    )
    sys.exit(1 if "fail" in tally else 2 if "error" in tally or found["problems"] else 0)


def _in_words(fault: dict[str, Any]) -> str:
    count = f"failures: {fault['failure_count']:,}." if fault["failure_count"] else ""
    detail = f"{count} {fault['message']}".strip()
    return f"{fault['result'].upper():<8} {fault['dataset']}: {fault['check']} ({detail})"
