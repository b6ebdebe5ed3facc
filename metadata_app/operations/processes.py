"""Starting and ending child processes so that none outlives its parent."""

import ctypes
import os
import pwd
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

Account = pwd.struct_passwd
PR_SET_PDEATHSIG = 1


def run_as(account: Account | None) -> dict[str, Any]:
    """Arguments for `subprocess` that drop root's privileges."""
    if account is None:
        return {}
    return {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": [], "cwd": "/"}


def spawn(
    command: Sequence[str | Path], stop_signal: signal.Signals, **arguments: Any
) -> subprocess.Popen[bytes]:
    """Start a child that gets `stop_signal` when this process dies, even by `kill -9`.

    Its own session keeps Ctrl-C from reaching it, so that the parent decides the order of stops.
    """
    if sys.platform == "linux":
        prctl = ctypes.CDLL(None).prctl
        arguments["preexec_fn"] = lambda: prctl(PR_SET_PDEATHSIG, stop_signal)
    return subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True, **arguments)


def stop(process: subprocess.Popen[bytes], stop_signal: int, patience: float) -> None:
    """End a child from `spawn`, and whatever it has started."""
    process.send_signal(stop_signal)
    with suppress(subprocess.TimeoutExpired):
        process.wait(patience)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def end_strays(is_stray: Callable[[psutil.Process], bool], stop_signal: signal.Signals) -> None:
    """End the processes that a killed parent left behind, and wait until they are gone."""

    def matches(process: psutil.Process) -> bool:
        try:
            return process.status() != psutil.STATUS_ZOMBIE and is_stray(process)
        except (psutil.Error, OSError):
            return False

    for each_signal in (stop_signal, signal.SIGKILL):
        strays = [process for process in psutil.process_iter() if matches(process)]
        for process in strays:
            with suppress(psutil.Error):
                process.send_signal(each_signal)
        give_up_at = time.monotonic() + 5
        while any(map(_holds_anything, strays)) and time.monotonic() < give_up_at:
            time.sleep(0.05)


def _holds_anything(process: psutil.Process) -> bool:
    """A dying process shows as a zombie while its other threads still hold its sockets."""
    try:
        is_dead = process.status() == psutil.STATUS_ZOMBIE and process.num_threads() == 1
    except psutil.Error:
        return False
    return process.is_running() and not is_dead
