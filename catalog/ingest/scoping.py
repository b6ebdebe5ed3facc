"""Keeps a token that is limited to namespaces from reporting on anything outside them."""

from fnmatch import fnmatchcase

from accounts.actors import Actor
from catalog.models import Run
from catalog.parsing.errors import BadEvent
from catalog.parsing.facts import Facts
from catalog.parsing.loads import JOB_NAMESPACE as LOADS
from catalog.parsing.names import dataset_name


class OutOfScope(BadEvent):
    pass


def check_scope(actor: Actor, facts: Facts, is_load: bool = False) -> None:
    """Inputs count too: their facets carry checks and schemas, and symlinks merge datasets."""
    runs = Run.objects.filter(id__in=facts.activities)
    jobs = {name.namespace for name in facts.job_names.values()}
    jobs |= set(runs.values_list("job__namespace", flat=True))
    datasets = {name.namespace for name in facts.dataset_names.values()}
    for namespace in sorted(datasets | jobs - ({LOADS} if is_load else set())):
        if not is_in_scope(actor, namespace):
            raise OutOfScope(f"This token may not report on the namespace {namespace[:200]}.")


def is_in_scope(actor: Actor, namespace: str) -> bool:
    """One without `*` may be given in any of its spellings."""
    return not actor.namespaces or any(
        fnmatchcase(namespace, each)
        if "*" in each
        else namespace in (each, dataset_name(each, "").namespace)
        for each in actor.namespaces
    )
