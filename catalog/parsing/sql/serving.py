"""The process that `catalog.parsing.sql.bounded` asks: a question a line, and an answer a line."""

import gc
import select
import signal
import sys

import msgspec

from catalog.parsing.sql.shapes import Question
from catalog.parsing.sql.tracing import trace

IDLE_SECONDS = 15


def serve(seconds_each: float) -> None:
    gc.freeze()
    gc.set_threshold(50_000)
    sys.setrecursionlimit(3_000)
    while select.select([sys.stdin], [], [], IDLE_SECONDS)[0]:
        if not (line := sys.stdin.buffer.readline()):
            return
        # The alarm ends this process, which no parser's loop can catch or outlast.
        signal.setitimer(signal.ITIMER_REAL, seconds_each)
        answer = trace(msgspec.json.decode(line, type=Question))
        signal.setitimer(signal.ITIMER_REAL, 0)
        sys.stdout.buffer.write(msgspec.json.encode(answer) + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    serve(float(sys.argv[1]))
