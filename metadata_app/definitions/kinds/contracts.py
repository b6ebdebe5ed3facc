import yaml

from catalog.contracts.applying import apply_contract
from catalog.parsing.odcs import MAX_DEPTH
from metadata_app.definitions.documents import Value
from metadata_app.definitions.kinds.context import Context


def _is_contract(text: str) -> bool:
    """By its top-level keys, however it is laid out. No kind of Headwater's own has these."""
    if "apiVersion" not in text and "DataContract" not in text:
        return False
    depth, top = 0, list[str]()  # Keys and values in turn.
    try:
        for event in yaml.parse(text, yaml.CSafeLoader):
            if depth == 0 and isinstance(event, yaml.SequenceStartEvent):
                return False
            if depth == 1 and isinstance(event, yaml.NodeEvent):
                top.append(getattr(event, "value", ""))
                if top[-2:] == ["kind", "DataContract"] or (
                    len(top) % 2 and top[-1] == "apiVersion"
                ):
                    return True
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                break
    except yaml.YAMLError:  # Either reader gives the same line for it.
        pass
    return False


def as_contract(path: str, text: str) -> Value | None:
    """A contract is a file to itself, kept as it is written: its `${...}` are not variables."""
    whole = yaml.ScalarNode("tag:yaml.org,2002:str", text)
    return Value(path, 1, "", whole, {}) if _is_contract(text) else None


def apply_contract_file(file: Value, context: Context) -> tuple[str, bool]:
    contract, has_changed = apply_contract(file.path, file.node.value, context.actor)
    context.define_once(file, "contract", contract.key)
    unbound = contract.promises.filter(dataset=None).first()
    remark = f" (not bound yet: {unbound.problem})" if unbound else ""
    return f"{contract.name} {contract.version}{remark}", has_changed
