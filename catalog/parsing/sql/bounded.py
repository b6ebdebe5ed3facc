"""Traces SQL in a process of its own, so that it is bounded in time and cannot crash its caller.

The process also keeps the parser off the worker's interpreter lock, and ends when it is idle.
"""

import atexit
import signal
import subprocess
import sys
import threading
from contextlib import suppress

import msgspec

from catalog.parsing.sql.shapes import Question, Traced

SECONDS_A_QUESTION = 10.0
STOPPED = (0, -signal.SIGINT, -signal.SIGTERM)


class BoundedTracer:
    def __init__(self, seconds: float = SECONDS_A_QUESTION) -> None:
        self.seconds = seconds
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()
        atexit.register(self.close)

    def __call__(self, question: Question) -> Traced:
        with self._lock:
            for _ in range(2):  # It may have just ended for being idle.
                if answer := self._ask(msgspec.json.encode(question) + b"\n"):
                    return msgspec.json.decode(answer, type=Traced)
                if (status := self.close()) == -signal.SIGALRM:
                    return Traced(problem=f"Parsing was stopped after {self.seconds:g} s.")
            if status in STOPPED:
                raise InterruptedError("The SQL parser was stopped.")
            return Traced(problem="The parser crashed on this SQL.")

    def _ask(self, line: bytes) -> bytes:
        command = [sys.executable, "-P", "-m", "catalog.parsing.sql.serving", str(self.seconds)]
        pipe = subprocess.PIPE
        process = self._process = self._process or subprocess.Popen(
            command, stdin=pipe, stdout=pipe
        )
        assert process.stdin
        assert process.stdout
        with suppress(BrokenPipeError):
            process.stdin.write(line)
            process.stdin.flush()
        return process.stdout.readline()

    def close(self) -> int:
        process, self._process = self._process, None
        if not process:
            return 0
        with suppress(BrokenPipeError), process:
            pass  # Leaving closes its input, at which it ends.
        return process.wait()


trace_in_time = BoundedTracer()
