"""Step 5: each channel hears once that an incident has reached it, and once that it is over."""

from datetime import datetime, timedelta
from functools import cache, cached_property

from django.db.models import Q
from msgspec.structs import replace

from catalog.models import Event, Health
from incidents.alerts import audience, wording
from incidents.alerts.digests import send_digests
from incidents.alerts.levels import decide
from incidents.alerts.rerouting import reconsider_if_rerouted
from incidents.alerts.skips import may_not_be_mended
from incidents.alerts.storms import is_storming, summarise_storms
from incidents.grouping.kinds import FLAPPING, HOLD_UPS
from incidents.grouping.summing import TAKEN_ON_TRUST, sum_up
from incidents.models import Alert, Entry, FindingKind, Incident, IncidentState, Level
from incidents.policies.mutes import apply_mutes, is_mute_coming
from outbox.delivery import add_to_outbox
from outbox.models import Channel, Medium, Message, Site
from outbox.notices import Notice

# An import comes in several requests, and a fault in one may be mended in the next.
SETTLING_TIME = timedelta(seconds=2)
OLD_NEWS, IMPORT_PAUSE, LONGEST_IMPORT = (timedelta(seconds=each) for each in (3_600, 5, 600))
CONSIDERED_AT_ONCE = 200
# How long an owner's channels may fail before the default ones are told, and how often to look.
PATIENCE, LOOK_AGAIN = timedelta(minutes=2), timedelta(seconds=30)
DECIDED = (
    *("level", "level_reason", "changed_at", "review_at"),
    *("paged_at", "escalations", "acknowledged_at", "muted_until"),
)


def tell(judged_until: datetime, now: datetime) -> int:
    """Returns the number of messages added to the outbox."""
    reconsider_if_rerouted(judged_until, now)
    is_due = Q(changed_at__lte=judged_until - SETTLING_TIME) | Q(review_at__lte=judged_until)
    due = Incident.objects.filter(is_due)
    if is_history_arriving(now):  # What it shows as broken may be mended in its next part.
        due = due.exclude(opened_at__lt=now - OLD_NEWS, changed_at__gt=now - LONGEST_IMPORT)
    if closed := list(due.exclude(closed_at=None).values_list("id", flat=True)):
        sum_up(closed, None)
    # Most of an imported history was over before anyone could have been told.
    over = due.exclude(state=IncidentState.OPEN).filter(alerts=None, closed_at=None)
    over.exclude(root__kind=FindingKind.OUTAGE).update(changed_at=None, review_at=None)

    messages = 0
    worst_first = due.select_related("root", "root_dataset").order_by("severity", "opened_at", "id")
    considered = list(worst_first[:CONSIDERED_AT_ONCE])
    for incident in considered:
        messages += Telling(incident, now).consider()
    if len(considered) < CONSIDERED_AT_ONCE:
        messages += summarise_storms(now)
    return messages + send_digests(now)


def is_history_arriving(now: datetime) -> bool:
    latest = Event.objects.order_by("-id").values_list("received_at", "happened_at")[:20]
    return any(
        now - at < IMPORT_PAUSE and at - happened_at > OLD_NEWS for at, happened_at in latest
    )


def has_more_soon(now: datetime) -> bool:
    """Whether to judge again in a moment, rather than keep an alert waiting for beat."""
    recent = now - 2 * SETTLING_TIME
    return Incident.objects.filter(changed_at__gt=recent, state=IncidentState.OPEN).exists()


class Telling:
    """Brings what the channels have been told of one incident up to date."""

    def __init__(self, incident: Incident, now: datetime, waits_for_mutes: bool = True) -> None:
        self.waits_for_mutes = waits_for_mutes
        self.incident, self.now, self.site, self.sent = incident, now, Site.load(), 0
        self.findings = list(incident.findings.all())
        self.standing = [finding for finding in self.findings if finding.ended_at is None]
        self.alerts = list(incident.alerts.select_related("channel").order_by("id"))
        self.route = audience.route_of(incident.owner)
        self.affected = cache(lambda: audience.affected_by(incident, self.standing, now))

    @cached_property
    def opening(self) -> Notice:
        return wording.opened(self.incident, self.findings, self.affected(), self.site)

    def consider(self) -> int:
        """Returns the number of messages added to the outbox."""
        incident = self.incident
        incident.changed_at = incident.review_at = None
        if {finding.kind for finding in self.findings} == {FindingKind.OUTAGE}:
            self._tell_of_outage()
        elif incident.is_open:
            self._while_open()
        else:
            self._recover()
            if incident.closed_at and self.standing:
                self._review_by(incident.closed_at + TAKEN_ON_TRUST)
        incident.save(update_fields=DECIDED)
        return self.sent

    def page(self, channels: list[Channel], reason: str) -> None:
        """Whatever its level: a policy or a person has escalated it."""
        title = f"{reason}: {self.opening.title}"
        for channel in channels:
            notice = replace(self.opening, type="incident.escalated", title=title, is_page=True)
            self._open(channel, notice)

    def _while_open(self) -> None:
        incident = self.incident
        heads_ups_at = apply_mutes(incident, self.now)
        was_ticket = incident.level == Level.TICKET
        incident.level, incident.level_reason, incident.review_at = decide(
            incident, self.findings, self.route, self.affected, self.now
        )
        if was_ticket and incident.level == Level.PAGE and not incident.chosen_severity:
            incident.acknowledged_at = None  # Whoever took the ticket may be asleep by now.
        if incident.level == Level.REVIEW:
            is_grave = any(f.kind in HOLD_UPS or f.severity == Health.RED for f in self.standing)
            if incident.is_lowered or not is_grave:
                self._recover()
        elif incident.muted_until and incident.muted_until > self.now:
            self._hold_until(incident.muted_until)
        elif self.waits_for_mutes and is_mute_coming(incident, self.now):
            self._review_by(self.now + timedelta(seconds=1))
        else:
            self._resume()
            self._alert()
            if heads_ups_at:
                self._review_by(heads_ups_at)
            else:
                self._send_heads_ups()
            if resumes_at := self.affected().resumes_at:
                self._review_by(resumes_at)
            if incident.level == Level.PAGE and not incident.acknowledged_at:
                self._escalate()
        if incident.acknowledged_at:
            self._acknowledge()

    def _hold_until(self, moment: datetime) -> None:
        """Escalation stops, here and in a pager that has steps of its own."""
        self._review_by(moment)
        if self.incident.paged_at:
            self.incident.paged_at = moment - self._escalated_for()
        for alert in self._kept_pages():
            if not (alert.is_acknowledged or alert.is_muted):
                self._follow_up(alert, wording.muted(self.incident, self.site))
                alert.is_muted = True
                alert.save(update_fields=["is_muted"])

    def _resume(self) -> None:
        """After a mute, the next step waits its whole time again, and the pager rings again."""
        incident = self.incident
        if incident.paged_at:
            incident.paged_at = min(incident.paged_at, self.now - self._escalated_for())
        for alert in (each for each in self.alerts if each.is_muted):
            if incident.level == Level.PAGE and not incident.acknowledged_at:
                # PagerDuty stays silent on a trigger for an alert that is acknowledged.
                if alert.channel.medium == Medium.PAGERDUTY:
                    self._follow_up(alert, Notice("incident.unmuted", "Unmuted", step="resolve"))
                self._follow_up(alert, replace(self.opening, is_page=True))
                # The parts of a split share a thread, which rings once for both.
                parts = Alert.objects.filter(thread=alert.thread)
                parts.filter(incident__muted_until__lte=self.now).update(is_muted=False)
            alert.is_muted = False
            alert.save(update_fields=["is_muted"])

    def _escalated_for(self) -> timedelta:
        """How far into its route's steps it has come."""
        steps = self.route.escalations.all()[: self.incident.escalations] if self.route else []
        return max((step.after for step in steps), default=timedelta(0))

    def _kept_pages(self) -> list[Alert]:
        own = (a for a in self.alerts if a.is_page and a.thread and not a.is_summarised)
        return [alert for alert in own if alert.channel.keeps_state]

    def _alert(self) -> None:
        incident, is_page = self.incident, self.incident.level == Level.PAGE
        first = audience.responders(self.route, is_page)
        self._reach(first, is_page)
        if self.route and not incident.acknowledged_at:
            spare = [c for c in audience.responders(None, is_page) if c not in first]
            if spare and self._is_unheard(first, is_page):
                self._reach(spare, is_page)
        if is_page:
            incident.paged_at = incident.paged_at or self.now

    def _send_heads_ups(self) -> None:
        told = [alert.channel for alert in self.alerts]
        for label, others in (
            ("Yours", audience.owners_downstream(self.affected(), self.incident.owner, told)),
            ("You follow", audience.followers(self.affected())),
        ):
            told = [alert.channel for alert in self.alerts]
            unaware = [c for c in others if c not in told and not audience.is_mailed_by(c, told)]
            for channel in unaware:
                self._open(channel, wording.heads_up(self.opening, label, others[channel]))
            self._record("Sent a heads-up to", unaware)

    def _reach(self, channels: list[Channel], is_page: bool) -> None:
        heard = {alert.channel_id for alert in self.alerts if alert.is_page or not is_page}
        unaware = [channel for channel in channels if channel.id not in heard]
        for channel in unaware:
            self._open(channel, replace(self.opening, is_page=is_page))
        self._record("Paged" if is_page else "Notified", unaware)

    def _is_unheard(self, channels: list[Channel], is_page: bool) -> bool:
        """Whether it has failed at every one of them. Until that is known, it looks again."""
        threads = [alert.thread for alert in self.alerts if alert.thread]
        sent = Message.objects.filter(channel__in=channels, thread__in=threads)
        messages = list((sent.filter(is_page=True) if is_page else sent).defer("payload"))
        if any(message.delivered_at for message in messages):
            return False
        if messages and all(m.is_given_up or m.created_at <= self.now - PATIENCE for m in messages):
            return True
        self._review_by(self.now + LOOK_AGAIN)
        return False

    def _open(self, channel: Channel, notice: Notice) -> None:
        known = next((alert for alert in self.alerts if alert.channel_id == channel.id), None)
        if known is None or known.is_summarised:
            self.alerts.append(known := Alert(incident=self.incident, channel=channel))
        known.is_page = notice.is_page
        if known.thread or not is_storming(channel, notice.is_page, self.now):
            known.thread = add_to_outbox(channel, notice, self.now, known.thread).thread
            self.sent += 1
        known.save()

    def _escalate(self) -> None:
        incident, paged_at = self.incident, self.incident.paged_at or self.now
        steps = list(self.route.escalations.select_related("channel")) if self.route else []
        for step in steps[incident.escalations :]:
            if paged_at + step.after > self.now:
                self._review_by(paged_at + step.after)
                return
            self._open(step.channel, wording.escalated(self.opening, paged_at, self.now))
            self._record("Escalated to", [step.channel])
            incident.escalations += 1

    def _acknowledge(self) -> None:
        """Only a channel that keeps a state needs it. People have heard enough."""
        for alert in self._kept_pages():
            if not alert.is_acknowledged:
                self._follow_up(alert, wording.acknowledged(self.incident, self.site))
                alert.is_acknowledged = True
                alert.save(update_fields=["is_acknowledged"])

    def _recover(self) -> None:
        incident = self.incident
        endings = (finding.ended_at for finding in self.findings if finding.ended_at)
        over_at = incident.resolved_at or max(endings, default=self.now)
        # Once it has come back, the next recovery has to last before anyone hears of it.
        is_decided = incident.closed_at or (incident.is_open and incident.is_lowered)
        has_flapped = not is_decided and incident.entries.filter(kind="recovered").exists()
        if self.alerts and has_flapped and self.now < over_at + FLAPPING:
            self._review_by(over_at + FLAPPING)
            return
        if self.alerts and not is_decided and may_not_be_mended(self.findings, over_at, self.now):
            self._review_by(self.now + SETTLING_TIME)
            return
        incident.alerts.all().delete()
        incident.paged_at, incident.escalations = None, 0
        told: list[Channel] = []
        for alert in {alert.thread: alert for alert in self.alerts}.values():
            # Merged incidents leave a channel several threads, and a storm's thread has several.
            is_needed = alert.channel.keeps_state or alert.channel not in told
            # So has a split one's. People hear of each part's end, and a pager only of the last.
            ends_as_one = alert.channel.keeps_state or alert.is_summarised
            if (
                alert.thread
                and is_needed
                and audience.may_hear(alert.channel)
                and not (ends_as_one and Alert.objects.filter(thread=alert.thread).exists())
            ):
                notice = wording.recovered(incident, over_at, self.site)
                self._follow_up(alert, wording.storm_over() if alert.is_summarised else notice)
                told.append(alert.channel)
        self._record("Sent the recovery to", told, kind="recovered")
        self.alerts = []

    def _tell_of_outage(self) -> None:
        """It is over by the time it is known, and still worth one notice."""
        if not self.incident.level:
            self.incident.level = Level.TICKET
            self.incident.level_reason = "Headwater itself was down."
            notice = replace(self.opening, type="headwater.outage", step="inform", facts=[])
            channels = audience.responders(None, is_page=False)
            self.sent += len([add_to_outbox(channel, notice, self.now) for channel in channels])
            self._record("Notified", channels)

    def _follow_up(self, alert: Alert, notice: Notice) -> None:
        add_to_outbox(alert.channel, notice, self.now, alert.thread)
        self.sent += 1

    def _review_by(self, moment: datetime) -> None:
        self.incident.review_at = min(moment, self.incident.review_at or moment)

    def _record(self, verb: str, channels: list[Channel], kind: str = "alerted") -> None:
        if names := sorted({channel.name for channel in channels}):
            text = f"{verb} {wording.listed(names)}."
            Entry.objects.create(incident=self.incident, happened_at=self.now, kind=kind, text=text)
