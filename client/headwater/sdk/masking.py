"""Removes secrets from what a job printed or raised, which may quote them without a label."""

import os

from headwater.redaction import MASK, redact, redact_text

SHORTEST_SECRET = 6  # Shorter values, such as `true`, would blot out ordinary words.


def mask_output(output: str) -> str:
    # The shell's PWD is a folder, not a password.
    variables = {name: value for name, value in os.environ.items() if name != "PWD"}
    secrets = {
        line.strip()
        for name, shown in redact(variables, hints=[]).items()
        if shown == MASK
        for line in variables[name].splitlines()
    }
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= SHORTEST_SECRET:
            output = output.replace(secret, MASK)
    return redact_text(output)
