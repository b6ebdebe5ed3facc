"""What reading any artifact needs: the manifest's nodes, and the dataset that each stands for."""

from contextlib import suppress
from datetime import datetime
from functools import cached_property
from typing import TypeVar

from catalog.parsing.dbt.artifacts import BUILT, Checksum, Import, Metadata, Node
from catalog.parsing.digests import key_of
from catalog.parsing.facts import Activity, ActivityDetails, Claim, Facts, Sources
from catalog.parsing.names import PRODUCTION, Name, dataset_name, environment_of, job_name
from catalog.parsing.queries import Query
from catalog.parsing.times import believable, parse_time

T = TypeVar("T")

TABLES = (*BUILT, "source")
READERS = ("exposure", "metric")
NOT_COMPILED = "The manifest has no compiled SQL for it. Run `dbt compile`, and import it again."
PYTHON = "It is a Python model, which has no SQL to read."


class Project:
    def __init__(self, sent: Import, event_digest: str, received_at: datetime) -> None:
        self.sent, self.event_digest, self.received_at = sent, event_digest, received_at
        self.name = sent.manifest.project
        self.nodes = sent.manifest.enabled_nodes()
        self.defined_at = self.time_of(sent.manifest.metadata)
        self.facts = Facts()
        self.notes: list[str] = []
        self.datasets: dict[str, Name] = {
            node_id: dataset_name(
                sent.namespace, node.table if node.resource_type in TABLES else node_id
            )
            for node_id, node in self.nodes.items()
            if node.resource_type in (*TABLES, *READERS)
        }

    @cached_property
    def is_production(self) -> bool:
        """False when every table that it builds is in a developer's or CI's schema.

        Neither a target called `dev` nor a schema called `dbt_...` says so alone; together they do.
        """
        is_dev_target = self.sent.target.lower() in ("dev", "development", "ci")
        built = self.of_type("model", "seed")  # A snapshot's schema is often fixed.
        return not built or any(
            environment_of(self.sent.namespace, self.datasets[node_id].name) == PRODUCTION
            and not (is_dev_target and (node.schema or "").lower().startswith("dbt_"))
            for node_id, node in built.items()
        )

    @property
    def reporter(self) -> str:
        return f"dbt artifacts of {self.name}"[:300]

    def time_of(self, metadata: Metadata) -> datetime:
        return self.moment(metadata.generated_at) or self.received_at

    def moment(self, text: str | None) -> datetime | None:
        with suppress(ValueError):
            return believable(parse_time(text or ""), self.received_at)
        return None

    def claim(self, value: T, at: datetime | None = None) -> Claim[T]:
        return Claim(at or self.defined_at, self.event_digest[:8], value)

    def job(self, name: str) -> Name:
        job = job_name(self.sent.job_namespace, name)
        self.facts.add_job(job)
        return job

    def statement(self, subject: str, at: datetime) -> Activity:
        """A new activity that is no run."""
        details = ActivityDetails(reporter=self.claim(self.reporter, at))
        activity = Activity(key_of(self.event_digest, subject), False, at, at, details)
        self.facts.activities[activity.id] = activity
        return activity

    def sources_of(self, node_id: str) -> Sources:
        """The datasets that a node reads. A semantic model stands for the models beneath it."""
        parents = [
            each
            for parent in self.nodes[node_id].parents
            for each in (self.nodes[parent].parents if self.is_semantic(parent) else [parent])
        ]
        keys = {self.datasets[parent].key for parent in parents if parent in self.datasets}
        own = self.datasets.get(node_id)
        return dict.fromkeys(sorted(key for key in keys if not own or key != own.key))

    def queries_of(self, node: Node, compiled: str | None = None) -> str | None:
        """The digest of a model's SQL, or of why there is none. A seed has nothing to say."""
        if node.resource_type == "seed":
            return None
        if node.language == "python":
            return self.facts.add_content([Query("", note=PYTHON)])
        code = node.checksum.checksum if isinstance(node.checksum, Checksum) else node.checksum
        # Without a checksum, nothing shows that SQL compiled earlier is still this model's.
        checksum = key_of(self.sent.namespace, node.table, code or "", *sorted(node.parents))
        uncompiled = self.facts.add_content([Query("", note=NOT_COMPILED, checksum=checksum)])
        if not (text := node.compiled_code or node.compiled_sql or compiled):
            return uncompiled
        dialect = self.sent.manifest.metadata.adapter_type or ""
        query = Query(text, dialect, adds_columns=node.resource_type == "snapshot")
        content = self.facts.add_content([query])
        if code:
            self.facts.compilations.add((uncompiled, content, self.defined_at))
        return content

    def is_semantic(self, node_id: str) -> bool:
        return node_id.startswith("semantic_model.") and node_id in self.nodes

    def of_type(self, *resource_types: str) -> dict[str, Node]:
        return {key: n for key, n in self.nodes.items() if n.resource_type in resource_types}

    def leave_out(self, file: str, node_ids: list[str], why: str) -> None:
        if node_ids:
            more = f" and {len(node_ids) - 1:,} more" if len(node_ids) > 1 else ""
            self.notes.append(f"{file}: left out {node_ids[0][:200]}{more}: {why}.")
