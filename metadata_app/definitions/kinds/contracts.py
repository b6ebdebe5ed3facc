import re

import yaml

from catalog.contracts.applying import apply_contract
from metadata_app.definitions.documents import Value
from metadata_app.definitions.kinds.context import Context

# No kind of Headwater's own has either at the margin.
SIGN = re.compile(
    r"""^(?:\{| {2})?["']?(apiVersion|kind)["']?\s*:\s*["']?(v\d|DataContract)""", re.MULTILINE
)


def as_contract(path: str, text: str) -> Value | None:
    """A contract is a file to itself, kept as it is written: its `${...}` are not variables."""
    whole = yaml.ScalarNode("tag:yaml.org,2002:str", text)
    return Value(path, 1, "", whole, {}) if SIGN.search(text) else None


def apply_contract_file(file: Value, context: Context) -> tuple[str, bool]:
    contract, has_changed = apply_contract(file.path, file.node.value, context.actor)
    context.define_once(file, "contract", contract.key)
    unbound = contract.promises.filter(dataset=None).first()
    remark = f" (not bound yet: {unbound.problem})" if unbound else ""
    return f"{contract.name} {contract.version}{remark}", has_changed
