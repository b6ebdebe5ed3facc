"""Jobs that report from a process of their own, and the published shape of what they report."""

import json
import os
import subprocess
import sys
import textwrap
from importlib.resources import files

from jsonschema import Draft202012Validator
from referencing import Registry, Resource

from headwater.sdk.surroundings import ATTEMPT_VARIABLES
from tests.needs import shared


def is_read_by_the_sdk(name):
    return name.startswith(("HEADWATER_", "OPENLINEAGE_", "TRACEPARENT", *ATTEMPT_VARIABLES))


def offline(home, **more):
    """Variables for a job whose data folder has no server."""
    kept = {name: value for name, value in os.environ.items() if not is_read_by_the_sdk(name)}
    return kept | {"HEADWATER_HOME": str(home), **more}


def online(home, server, **more):
    return offline(home, HEADWATER_URL=server.url, HEADWATER_TOKEN=server.token) | more


def python(code):
    return [sys.executable, "-c", "import headwater, os, sys\n" + textwrap.dedent(code)]


def finish(command, environment, **options):
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, timeout=120, **options
    )


def unsent(home):
    return [json.loads(path.read_bytes()) for path in sorted(home.glob("unsent/*/*-*.json"))]


def assert_valid(events):
    """Each event, and each facet, against the schema that it names."""
    spec = shared("corpus/openlineage/spec")
    paths = [spec / "OpenLineage.json", *spec.glob("facets/*.json")]
    paths += (files("headwater") / "schemas" / "1-0-0").iterdir()
    registry = [Resource.from_contents(json.loads(path.read_text())) for path in paths] @ Registry()

    def validate(value, url):
        checker = Draft202012Validator.FORMAT_CHECKER
        Draft202012Validator({"$ref": url}, registry=registry, format_checker=checker).validate(
            value
        )

    assert events
    for event in events:
        validate(event, event["schemaURL"])
        owners = [event.get(key, {}) for key in ("run", "job", "dataset")]
        for owner in owners + event.get("inputs", []) + event.get("outputs", []):
            for place in ("facets", "inputFacets", "outputFacets"):
                for facet in owner.get(place, {}).values():
                    validate(facet, facet["_schemaURL"])
