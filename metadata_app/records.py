"""The API's plain lists: stored records, which need no logic but who may see them."""

from collections.abc import Callable, Sequence
from typing import Any

from django.db.models import F, QuerySet
from django.urls import URLPattern, path
from django_filters.rest_framework import DjangoFilterBackend
from rest_framework import generics, serializers

from accounts.access import allow
from accounts.actors import Actor
from accounts.models import Team, Token, User
from accounts.roles import ADMINS, READERS
from catalog.api import actor_of
from catalog.assets.restricting import closed_to
from catalog.models import (
    CheckRule,
    Contract,
    ContractVersion,
    DashboardTool,
    Grant,
    NamespaceAlias,
    NamingRule,
    Producer,
    Promise,
    QueuedEvent,
    Registration,
    Release,
    Scan,
)
from incidents.models import Airflow, Maintenance, Route, StatusPage
from metadata_app.models import Retention
from outbox.models import Channel, Message

Visible = Callable[[Actor], QuerySet[Any]]


def listing(
    route: str, about: str, rows: Visible, fields: str, by: Sequence[str] = (), **texts: str
) -> URLPattern:
    """`by` are its filters, and `texts` more fields, each with its path. Settings are admins'."""
    model = rows(Actor("", "admin")).model
    name = "".join(word.title() for word in route.replace("/", "-").split("-"))
    meta = type("Meta", (), {"model": model, "fields": [*fields.split(), *texts]})
    more = {key: serializers.CharField(source=source) for key, source in texts.items()}
    serializer = type(f"{name}Item", (serializers.ModelSerializer,), {"Meta": meta, **more})

    class Listing(generics.ListAPIView[Any]):
        __doc__ = about
        serializer_class = serializer
        queryset = model._default_manager.none()
        filter_backends = [DjangoFilterBackend]
        filterset_fields = by

        def get_queryset(self) -> QuerySet[Any]:
            return rows(actor_of(self.request))

    readers = ADMINS if route.startswith("settings/") else READERS
    return path(f"api/v1/{route}", allow(GET=readers)(Listing.as_view()))


urlpatterns = [
    listing(
        "consumers",
        "Who has registered to read which dataset.",
        lambda actor: (
            Registration.objects.visible_to(actor).select_related("consumer").order_by("id")
        ),
        "id dataset contact use_case fields max_age min_rows expected_version registered_by "
        "registered_at approved_at",
        ["dataset"],
        name="consumer.name",
    ),
    listing(
        "contracts",
        "Each contract, as of its latest version.",
        lambda actor: Contract.objects.visible_to(actor).order_by("id"),
        "id key name version status purpose owner mode is_drafted",
        ["key", "owner"],
    ),
    listing(
        "contract-versions",
        "Each version of a contract as it was given, newest first.",
        lambda _: ContractVersion.objects.order_by("-id"),
        "id contract version text changes applied_at applied_by",
        ["contract"],
    ),
    listing(
        "promises",
        "What contracts promise of each dataset.",
        lambda _: Promise.objects.order_by("id"),
        "contract name dataset problem schema max_age min_rows rules",
        ["contract", "dataset"],
    ),
    listing(
        "check-rules",
        "The checks that Headwater runs itself, without those of datasets closed to the caller.",
        lambda actor: (
            CheckRule.objects.visible_to(actor)
            .filter(retired_at=None)
            .exclude(name__asset__in=closed_to(actor))
            .select_related("name")
            .order_by("id")
        ),
        "id kind title columns terms every is_approved defined_by defined_at ran_at due_at",
        ["name__asset", "kind"],
        dataset="name.asset_id",
    ),
    listing(
        "source-scans",
        "Visits to sources, newest first. /scans/ID has the checks that did not pass.",
        lambda actor: Scan.objects.visible_to(actor).order_by("-id"),
        "id source requested_by started_at ended_at error table_count load_count tally "
        "query_count query_seconds",
        ["source"],
    ),
    listing(
        "releases",
        "Imports of dbt's artifacts, newest first.",
        lambda actor: Release.objects.visible_to(actor).order_by("-generated_at", "-id"),
        "id project namespace revision command dbt_version generated_at sender",
        ["project"],
    ),
    listing(
        "grants",
        "Who besides owners and admins may see a restricted dataset's details.",
        lambda _: Grant.objects.select_related("person", "team").order_by("id"),
        "dataset holder made_by made_at",
        ["dataset"],
    ),
    listing(
        "producers",
        "What sends events, most recent first.",
        lambda _: Producer.objects.order_by(F("last_received_at").desc()),
        "reporter sender last_received_at",
    ),
    listing(
        "set-aside-events",
        "Events that could not be applied.",
        lambda _: QueuedEvent.objects.exclude(reason="").order_by("-event_id"),
        "event received_at size_bytes reason",
    ),
    listing(
        "status-pages",
        "Named sets of reports.",
        lambda actor: (
            StatusPage.objects.visible_to(actor).prefetch_related("reports").order_by("name")
        ),
        "id name description reports",
    ),
    listing(
        "maintenance",
        "Planned maintenance, latest first.",
        lambda actor: (
            Maintenance.objects.visible_to(actor).prefetch_related("reports").order_by("-starts_at")
        ),
        "id name reports starts_at ends_at note",
    ),
    listing(
        "settings/people",
        "People.",
        lambda _: User.objects.prefetch_related("teams").order_by("username"),
        "id username email role teams is_active last_login",
        ["role"],
    ),
    listing("settings/teams", "Teams.", lambda _: Team.objects.all(), "id name contact"),
    listing(
        "settings/tokens",
        "API tokens, without their secrets.",
        lambda _: Token.objects.order_by("-id"),
        "id name role namespaces created_by created_at expires_at last_used_at revoked_at",
    ),
    listing(
        "settings/channels",
        "Where alerts go, without the addresses' secrets.",
        lambda _: Channel.objects.shared(),
        "id name medium shown_address is_default takes_pages_only failure",
    ),
    listing(
        "settings/messages",
        "What was sent or is waiting to be, newest first.",
        lambda _: Message.objects.filter(channel__is_personal=False).order_by("-id"),
        "public_id channel is_page created_at attempts delivered_at error",
        ["channel"],
        title="notice.title",
    ),
    listing(
        "settings/routes",
        "The channels on which each team is told.",
        lambda _: Route.objects.prefetch_related("channels").order_by("team"),
        "team channels pages_on_learned runbook",
    ),
    listing(
        "settings/dashboard-tools",
        "Connected Metabase and Superset servers.",
        lambda _: DashboardTool.objects.order_by("name"),
        "id name product url synced_at dashboard_count error notes",
    ),
    listing(
        "settings/airflows",
        "The connected Airflow servers, without their secrets.",
        lambda _: Airflow.objects.order_by("id"),
        "id name url namespace username error error_at",
    ),
    listing(
        "settings/naming-rules",
        "Rules for datasets' names.",
        lambda _: NamingRule.objects.order_by("id"),
        "id name match namespace environment temporary fold_into",
    ),
    listing(
        "settings/aliases",
        "Namespaces that stand for others.",
        lambda _: NamespaceAlias.objects.order_by("id"),
        "id alias namespace",
    ),
    listing(
        "settings/retention",
        "The kinds of record that are not kept for ever.",
        lambda _: Retention.objects.order_by("kind"),
        "kind days",
    ),
]
