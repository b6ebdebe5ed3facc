import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import IntegrityError, connection, transaction

from accounts.actors import OPERATOR
from accounts.audit import audit
from accounts.chain.linking import append_links, link_pending, lock_chain
from accounts.chain.models import Link
from accounts.chain.purging import CannotPurge, purge_secret
from accounts.chain.verifying import verify
from accounts.models import AuditEntry
from catalog.models import Revision
from metadata_app.operations import database
from metadata_app.operations.postgres_programs import find_programs
from tests.factories import dataset, run_event
from tests.servers import Server, eventually

SECRET = 'hün"ter\\2-secret'
TABLES = ("accounts_auditentry", "catalog_revision", "accounts_link")
SECOND = "(SELECT id FROM {0} ORDER BY id OFFSET 1 LIMIT 1)"


@pytest.fixture
def head(api):
    outputs = [dataset(name, documentation={"description": f"Use {SECRET}."}) for name in "abc"]
    api.send(run_event(outputs=outputs))
    audit(OPERATOR, "thing.done", "one", nested={"list": [f"x{SECRET}x"]})
    audit(OPERATOR, "thing.done", "two")
    verdict = verify()
    assert (verdict.problems, verdict.link_count) == ([], 6)
    return verdict.head


def run(statement):
    with connection.cursor() as cursor:
        cursor.execute(statement)


def tamper(statement):
    run(f"SET session_replication_role = replica; {statement}; RESET session_replication_role")


@pytest.mark.parametrize("table", TABLES)
def test_the_database_refuses_to_rewrite(head, table):
    column = "row_id" if table == "accounts_link" else "actor"
    for statement in (f"UPDATE {table} SET {column} = '1'", f"DELETE FROM {table}"):
        with pytest.raises(IntegrityError, match="append-only"), transaction.atomic():
            run(statement)
    with pytest.raises(IntegrityError, match="append-only"), transaction.atomic():
        run(f"SET LOCAL headwater.allow = ''; TRUNCATE {table}")


@pytest.mark.parametrize("table", TABLES[:2])
@pytest.mark.parametrize(
    ("statement", "fault"),
    [
        (f"UPDATE {{0}} SET actor = 'other' WHERE id = {SECOND}", "was edited"),
        (f"DELETE FROM {{0}} WHERE id = {SECOND}", "was removed"),
    ],
)
def test_an_edited_or_removed_row_is_found(head, table, statement, fault):
    tamper(statement.format(table))
    [problem] = verify().problems
    assert problem.endswith(f"of {table} {fault}.")


@pytest.mark.parametrize(
    ("statement", "fault"),
    [
        ("UPDATE accounts_link SET digest = 'x' WHERE position = 2", "Link 2 of the chain"),
        ("DELETE FROM accounts_link WHERE position = 2", "lacks a link before link 3"),
        ("DELETE FROM accounts_link WHERE position = 6", "added behind the back"),
    ],
)
def test_a_changed_link_is_found(head, statement, fault):
    tamper(statement)
    assert fault in verify().problems[0]


def test_a_row_removed_before_it_was_linked_is_found(head):
    audit(OPERATOR, "thing.done", "three")
    tamper("DELETE FROM accounts_auditentry WHERE subject = 'three'")
    assert verify().problems[0].endswith("was removed.")


def test_a_kept_head_shows_a_chain_cut_short(head):
    audit(OPERATOR, "thing.done", "three")
    later = verify(head)
    assert (later.problems, later.head != head) == ([], True)
    tamper("DELETE FROM accounts_auditentry WHERE subject = 'three'")
    tamper("DELETE FROM accounts_link WHERE position = 7")
    assert verify(head).problems == []
    assert "not in the chain" in verify(later.head).problems[0]


def test_a_purge_blanks_the_secret_and_still_verifies(head):
    audit(OPERATOR, "thing.done", SECRET)  # Not linked yet.
    assert purge_secret(SECRET, OPERATOR) == 5
    assert "ter" not in str([*AuditEntry.objects.values(), *Revision.objects.values("description")])
    assert AuditEntry.objects.get(subject="one").details == {"nested": {"list": ["x[purged]x"]}}
    assert Link.objects.filter(salt=None).count() == 5
    verdict = verify(head)
    assert (verdict.problems, [purge.subject for purge in verdict.purges]) == ([], ["5 rows"])
    assert purge_secret(SECRET, OPERATOR) == 0
    with pytest.raises(IntegrityError), transaction.atomic():
        AuditEntry.objects.update(actor="other")


def test_a_purge_cannot_hide_an_edit(head):
    tamper("UPDATE accounts_auditentry SET actor = 'other' WHERE subject = 'one'")
    with pytest.raises(CannotPurge, match="was edited"):
        purge_secret(SECRET, OPERATOR)
    append_links("accounts_auditentry", [AuditEntry.objects.get(subject="one").id])
    assert "without an audited purge" in verify().problems[0]


@pytest.mark.django_db(transaction=True)
def test_writers_never_wait_and_a_late_commit_is_linked():
    def elsewhere(action):
        def call():
            try:
                action()
            finally:
                connection.close()

        pool.submit(call).result(timeout=20)

    with ThreadPoolExecutor(1) as pool:
        with transaction.atomic():
            lock_chain()
            elsewhere(lambda: audit(OPERATOR, "thing.done", "while linking"))
        with transaction.atomic():
            audit(OPERATOR, "thing.done", "late")
            elsewhere(lambda: audit(OPERATOR, "thing.done", "early"))
            elsewhere(link_pending)
    assert Link.objects.count() == 2
    verdict = verify()
    assert (verdict.problems, verdict.link_count) == ([], 3)


@pytest.mark.slow
def test_the_command_verifies_a_dump_restored_in_another_time_zone(tmp_path):
    with Server(tmp_path) as server, database.connect(server.database) as direct:
        server.send(run_event(outputs=[dataset("a", documentation={"description": "Größe"})]))
        server.apply("{dataset: a, owner: Sales, freshness: {warn_after: 26h}}")
        eventually(lambda: not direct.execute("SELECT 1 FROM accounts_unlinked").fetchall())
        head = re.search("Head: (.*)", server.run("verify").stdout)[1]

        direct.execute("CREATE DATABASE copy")
        direct.execute("ALTER DATABASE copy SET timezone = 'Asia/Kolkata'")
        url = "postgresql://{user}:{password}@{host}:{port}/".format(**server.database)
        programs = find_programs(direct.info.server_version // 10_000, None)
        dump = subprocess.check_output([programs / "pg_dump", "-Fc", f"{url}postgres"])
        subprocess.run([programs / "pg_restore", "-d", f"{url}copy"], input=dump, check=True)
        copy = {"DATABASE_URL": f"{url}copy"}
        assert server.run("verify", "--head", head, environment=copy).returncode == 0

        with database.connect(server.database | {"dbname": "copy"}) as restored:
            restored.execute("SET headwater.allow = 'UPDATE'")
            restored.execute("UPDATE catalog_revision SET owner = 'Finance' WHERE owner = 'Sales'")
        failed = server.run("verify", environment=copy)
        assert (failed.returncode, "catalog_revision was edited" in failed.stdout) == (1, True)
        assert server.run("verify", "--head", "abc").returncode == 2
