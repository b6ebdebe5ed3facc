"""Runs a command as if nothing stood between it and its caller, and keeps its last output."""

import os
import re
import resource
import select
import signal
import subprocess
import sys
import termios
import tty
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NoReturn

from headwater.sdk.masking import mask_output

KEPT_BYTES = 64 * 1024
MAX_TAIL_CHARACTERS = 8_000
POLL_SECONDS = 0.1
READS_AFTER_EXIT = 32  # Enough to empty a pipe or a terminal.
FROM_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)
PASSED_ON = (*FROM_KEYBOARD, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)

_TERMINAL_CODES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0e-\x1f]")


class Relay:
    """Copies one of the command's streams to ours."""

    def __init__(self, target: int) -> None:
        self.target = target
        self.is_open = True
        self._kept = b""
        self._is_cut = False
        if os.isatty(target):  # On a pipe, a command would drop its colours and buffer its lines.
            self.source, self.sink = os.openpty()
            tty.setraw(self.sink)
            termios.tcsetwinsize(self.sink, termios.tcgetwinsize(target))
        else:
            self.source, self.sink = os.pipe()

    def fileno(self) -> int:
        return self.source

    def copy(self) -> None:
        try:
            chunk = os.read(self.source, KEPT_BYTES)
            self._is_cut |= len(self._kept) + len(chunk) > KEPT_BYTES
            self._kept = (self._kept + chunk)[-KEPT_BYTES:]
            self._write(chunk)
        except OSError:  # A terminal ended, or our reader left, which the command must now feel.
            chunk = b""
        if not chunk:
            self.is_open = False
            os.close(self.source)

    def tail(self, line_count: int) -> str:
        output = _TERMINAL_CODES.sub("", self._kept.decode(errors="replace"))
        if self._is_cut:  # Half a line may hold a secret without the words that mark it.
            output = re.sub(r"^[^\r\n]*", "", output)
        lines = [line for line in mask_output(output).splitlines() if line.strip()]
        return "\n".join(lines[-line_count:])[-MAX_TAIL_CHARACTERS:] if line_count else ""

    def _write(self, chunk: bytes) -> None:
        while chunk:
            try:
                chunk = chunk[os.write(self.target, chunk) :]
            except BlockingIOError:
                select.select([], [self.target], [])


class Command:
    def __init__(self, arguments: Sequence[str]) -> None:
        self.arguments = arguments
        self._child: subprocess.Popen[bytes] | None = None
        self._early_signals: list[int] = []
        _fill_closed_streams()
        # After `2>&1`, one relay keeps the two streams in the order in which they were written.
        self.relays = (
            {"output": Relay(1)}
            if os.path.sameopenfile(1, 2)
            else {"stdout": Relay(1), "stderr": Relay(2)}
        )
        for number in PASSED_ON:
            if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup; the child inherits it.
                signal.signal(number, self._pass_on)

    def run(self, environment: Mapping[str, str]) -> int:
        """Its exit status, or minus the signal that ended it. OSError if it cannot start."""
        relays = list(self.relays.values())
        self._child = child = subprocess.Popen(
            self.arguments,
            env=environment,
            stdout=relays[0].sink,
            stderr=relays[-1].sink,
            close_fds=False,  # The caller may have handed on more, as `<(...)` does.
        )
        for number in self._early_signals:
            child.send_signal(number)
        for relay in relays:
            os.close(relay.sink)
        while self._open_relays() and child.poll() is None:
            self._copy(POLL_SECONDS)
        for _ in range(READS_AFTER_EXIT):
            self._copy(0)
        for relay in self._open_relays():
            # The command left a process behind, which would die writing to a closed pipe.
            with suppress(OSError):
                subprocess.Popen(
                    ["cat"], stdin=relay.source, stdout=relay.target, stderr=subprocess.DEVNULL
                )
        return child.wait()

    def _open_relays(self) -> list[Relay]:
        return [relay for relay in self.relays.values() if relay.is_open]

    def _copy(self, timeout_seconds: float) -> None:
        for relay in select.select(self._open_relays(), [], [], timeout_seconds)[0]:
            relay.copy()

    def _pass_on(self, number: int, _frame: object) -> None:
        if self._child is None:
            self._early_signals.append(number)
        # The terminal sends Ctrl-C to the command too, and many take a second one as "force".
        elif not (number in FROM_KEYBOARD and _is_in_foreground()):
            self._child.send_signal(number)


def exit_as(status: int) -> NoReturn:
    """End as the command did: a shell treats death by a signal unlike any exit status."""
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # Ours would replace the command's.
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    # The first process of a container outlives its own signal.
    sys.exit(status if status >= 0 else 128 - status)


def _is_in_foreground() -> bool:
    with suppress(OSError), open(os.ctermid(), "rb", buffering=0) as terminal:  # noqa: PTH123
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


def _fill_closed_streams() -> None:
    """After `>&-`, the next file that we open would become the command's output."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
