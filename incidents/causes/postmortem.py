"""An incident as a Markdown document, for people to finish."""

import re
from collections.abc import Iterator
from datetime import datetime

from catalog.lineage.impact import Reach
from catalog.wording import duration_in_words
from headwater.markdown import as_markdown
from incidents.causes.investigation import Investigation
from incidents.models import Entry, Incident
from outbox.models import Site

LOG_LENGTH = 5_000


def postmortem(
    incident: Incident, found: Investigation | None, reach: Reach, timeline: list[Entry]
) -> str:
    lasted = incident.resolved_at - incident.opened_at if incident.resolved_at else None
    facts = {
        "State": incident.stage.capitalize(),
        "Began": _time(incident.opened_at),
        "Detected": _time(incident.detected_at),
        "Lasted": duration_in_words(lasted) if lasted is not None else "",
        "Owner": incident.owner,
        "Assignee": incident.assignee.username if incident.assignee else "",
        "Cause": incident.get_verdict_display() or "Not recorded",
    }
    affected = [
        *(f"- Report: {as_markdown(report.name)}" for report in reach.reports),
        *(f"- Consumer: {as_markdown(each.consumer.name)}" for each in reach.registrations),
        f"- Datasets further downstream: {reach.count_in_words}",
    ]
    happened = [
        f"- {_time(e.happened_at)}: {as_markdown(e.text)}"
        + (f" ({as_markdown(e.actor)})" if e.actor else "")
        for e in timeline
    ]
    blocks = [
        f"# Postmortem: {as_markdown(incident.title)}",
        f"<{Site.load().link(incident.get_absolute_url())}>",
        "\n".join(f"- {label}: {as_markdown(value)}" for label, value in facts.items() if value),
        *(_investigated(found) if found else ()),
        *("## Who was affected", "\n".join(affected)),
        *("## Timeline", "\n".join(happened)),
        *("## What would have caught or prevented it", "## Follow-ups", "- [ ] "),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _investigated(found: Investigation) -> Iterator[str]:
    yield from ("## What changed", as_markdown(" ".join(found.symptom.sentences)), "## Suspects")
    for number, suspect in enumerate(found.suspects, start=1):
        evidence = "".join(f"\n   - {as_markdown(each)}" for each in suspect.evidence.values())
        yield f"{number}. {as_markdown(suspect.title)}, {_time(suspect.at)}{evidence}"
    yield found.accounting
    if found.to_replay:
        yield "Interval to replay: {} to {}.".format(*map(_time, found.to_replay))
    if found.failure:
        yield from ("## Error", _code(found.failure.message[:LOG_LENGTH]))
    if found.output and found.output.log:
        yield from ("## Log", _code(found.output.log[-LOG_LENGTH:]))


def _time(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M} UTC"


def _code(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"
