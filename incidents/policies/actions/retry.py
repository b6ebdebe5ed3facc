import msgspec
from django.db.models import Q

from catalog.models import State
from catalog.parsing.facts import value_of
from catalog.wording import counted
from incidents.policies.actions.base import AtBound, Declined, Proposal
from incidents.policies.actions.reruns import rerun_of
from incidents.policies.rules import Order
from incidents.policies.situations import Situation, attempt_of, same_work


def propose(situation: Situation, order: Order) -> Proposal:
    run, task = situation.run, situation.task
    if not (run and task and run.state == State.FAILED):
        raise Declined("there is no failed run to retry")
    if attempt_of(task).will_be_retried or attempt_of(run).will_be_retried:
        raise Declined("its orchestrator is still retrying it")
    later = same_work(task).filter(happened_at__gt=task.happened_at)
    if later.filter(Q(started_at__lte=situation.at) | Q(ended_at__lte=situation.at)).exists():
        raise Declined("it has been run again since")
    if (count := situation.retries.count()) >= order.at_most:
        raise AtBound(f"it has been retried {counted(count, 'time')}, which is the bound")
    start, end = value_of(task.activity.details.interval) or (None, None)
    dataset = situation.dataset.name if situation.dataset else ""
    rerun = rerun_of(task, order, dataset=dataset, start=start, end=end)
    return Proposal(
        f"Retry {rerun.job} through {'Airflow' if rerun.task else order.channel}",
        identity=(task.id,),
        plan={"reruns": msgspec.to_builtins([rerun])},
        series=situation.series,
    )
