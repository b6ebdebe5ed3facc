"""The `monitors` of a dataset or a job, and a dataset's declared times."""

from django.utils import timezone

from catalog.assigning.jobs import set_owner
from catalog.assigning.views import JobOwnerForm
from catalog.models import Asset, Job, JobCuration
from incidents.models import Lesson, LessonKind
from incidents.monitors.forms import (
    DATASET_LIMITS,
    JOB_LIMITS,
    PeriodForm,
    SettingsForm,
    subject_of,
)
from incidents.monitors.teaching import forget
from incidents.monitors.tuning import tuning_of
from metadata_app.definitions.documents import Value
from metadata_app.definitions.kinds.context import Context, boolean_in, name_in, texts_in, validate

PERIODS = ("exclude", "pause_until", "retired")


def apply_job(document: Value, context: Context) -> tuple[str, bool]:
    given = document.only("job", "namespace", "owner", "monitors")
    reference, jobs = given["job"], Job.objects.visible_to(context.actor)
    if namespace := given.get("namespace"):
        jobs = jobs.filter(namespace=name_in(namespace))
    name = name_in(reference)
    found = list(jobs.filter(name=name)[:6]) or list(jobs.filter(name__endswith=f".{name}")[:6])
    if not found:
        raise reference.problem(f"No job is named '{name[:100]}'. A job is known once it has run.")
    if len(found) > 1:
        candidates = ", ".join(f"{job.name} in {job.namespace}" for job in found[:5])
        raise reference.problem(f"It could be {candidates}. Give its whole name and `namespace`.")
    context.define_once(reference, "job", found[0].key)
    is_owned = _apply_owner(found[0], given.get("owner"), context)
    is_tuned = apply_monitors(found[0], given.get("monitors"), {}, reference, context)
    return found[0].name, is_owned or is_tuned


def _apply_owner(job: Job, owner: Value | None, context: Context) -> bool:
    if owner is None:
        was_set = JobCuration.objects.filter(job=job, is_set_by_yaml=True).exists()
        return was_set and set_owner(job, "", context.actor)
    form = JobOwnerForm(texts_in({"owner": owner}))
    validate(form, {"owner": owner}, owner)
    return set_owner(job, form.cleaned_data["owner"], context.actor, by_yaml=True)


def apply_monitors(
    watched: Asset | Job,
    monitors: Value | None,
    times: dict[str, Value],
    reference: Value,
    context: Context,
) -> bool:
    """What YAML set before and no longer mentions is cleared. Returns whether anything changed."""
    limits = JOB_LIMITS if isinstance(watched, Job) else DATASET_LIMITS
    given = (monitors.only("sensitivity", *limits, *PERIODS) if monitors else {}) | times
    periods = {key: given.pop(key) for key in PERIODS if key in given}
    stored = tuning_of(subject_of(watched))
    has_changed = False
    if given or stored.settings.set_by_yaml:
        texts = dict.fromkeys(stored.settings.set_by_yaml, "") | texts_in(given)
        form = SettingsForm(watched, texts, by_yaml=True)
        validate(form, given, reference)
        has_changed = form.store(context.actor, set_by_yaml=sorted(given))

    earlier = [lesson for lesson in stored.lessons if lesson.is_set_by_yaml]
    for wanted in _periods(periods):
        if same := next((lesson for lesson in earlier if _is_same(lesson, wanted)), None):
            earlier.remove(same)
        else:
            wanted.store(subject_of(watched), context.actor, by_yaml=True)
            has_changed = True
    for lesson in earlier:
        if lesson.kind != LessonKind.PAUSED or (lesson.ends_at and lesson.ends_at > timezone.now()):
            forget(lesson, context.actor)
            has_changed = True
    return has_changed


def _periods(given: dict[str, Value]) -> list[PeriodForm]:
    forms = []
    for entry in given["exclude"].items() if "exclude" in given else ():
        names = {"from": "starts_at", "to": "ends_at", "note": "note"}
        fields = {names[key]: value for key, value in entry.only(*names).items()}
        if not {"starts_at", "ends_at"} <= fields.keys():
            raise entry.problem("Give `from` and `to`.")
        texts = texts_in(fields)
        if len(texts["ends_at"]) == len("2026-01-20"):  # A last day is excluded whole.
            texts["ends_at"] += " 23:59:59"
        forms.append(PeriodForm(LessonKind.EXCLUDED, texts))
        validate(forms[-1], fields, entry)
    if until := given.get("pause_until"):
        pause = PeriodForm(LessonKind.PAUSED, {"ends_at": until.text()})
        # A file that names a pause which has ended is still right.
        if pause.is_valid() or not pause.has_error("ends_at", "past"):
            validate(pause, {"ends_at": until}, until)
            forms.append(pause)
    if boolean_in(given.get("retired")):
        forms.append(PeriodForm(LessonKind.RETIRED, {}))
        forms[-1].full_clean()
    return forms


def _is_same(lesson: Lesson, form: PeriodForm) -> bool:
    starts_at, ends_at = form.period
    starts_alike = form.kind != LessonKind.EXCLUDED or lesson.starts_at == starts_at
    stated = (form.kind, ends_at, form.cleaned_data["note"])
    return starts_alike and (lesson.kind, lesson.ends_at, lesson.note) == stated
