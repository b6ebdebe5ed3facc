"""Headwater's client: the SDK, the command line and what they share with the server."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from headwater.gating import GateClosed as GateClosed
    from headwater.gating import gate as gate
    from headwater.sdk.api import current_run as current_run
    from headwater.sdk.api import emit_quality_check as emit_quality_check
    from headwater.sdk.api import emit_run_end as emit_run_end
    from headwater.sdk.api import emit_run_start as emit_run_start
    from headwater.sdk.api import run as run
    from headwater.sdk.datasets import Partition as Partition
    from headwater.sdk.datasets import Version as Version
    from headwater.sdk.delivery import flush as flush
    from headwater.sdk.runs import Run as Run
else:
    # Every command and the server import this package, and most never use the SDK.
    _MODULES = {
        "GateClosed": "gating",
        "gate": "gating",
        "current_run": "sdk.api",
        "emit_quality_check": "sdk.api",
        "emit_run_end": "sdk.api",
        "emit_run_start": "sdk.api",
        "run": "sdk.api",
        "Partition": "sdk.datasets",
        "Version": "sdk.datasets",
        "flush": "sdk.delivery",
        "Run": "sdk.runs",
    }
    __all__ = list(_MODULES)

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'headwater' has no attribute '{name}'")
        return getattr(import_module(f"headwater.{_MODULES[name]}"), name)
