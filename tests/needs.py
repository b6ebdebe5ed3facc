"""What some tests need from outside the checkout. Without it they skip; in CI they fail."""

import os
import shutil
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[1]


def missing(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def shared(path):
    found = CHECKOUT.parent / "shared" / path
    return found if found.exists() else missing(f"../shared/{path} is not there")


def peer(name):
    """The folder of a peer's programs."""
    found = CHECKOUT / ".peers" / name
    return found / "bin" if (found / ".installed").exists() else missing("run `make peers` first")


def chromium():
    found = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    return next(filter(None, found), None) or missing("Chromium is not on PATH")


def program(name):
    return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin") or missing(f"no {name} here")
