"""Mistakes with the commands that copy or remove data, found before any database is opened."""

import pytest
from click.testing import CliRunner

from metadata_app.operations.data_commands import purge, restore


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HEADWATER_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("DATABASE_URL", raising=False)
    return tmp_path / "home"


def refusal(command, *arguments, piped=None):
    done = CliRunner().invoke(command, list(map(str, arguments)), input=piped)
    assert done.exit_code == 2, done.output
    return done.output


def test_a_purge_in_a_mistyped_folder_does_not_say_that_the_secret_is_gone(home):
    assert "There is no database in" in refusal(purge, piped="long enough")


def test_a_secret_in_another_encoding_is_refused(home):
    (home / "postgres").mkdir(parents=True)
    assert "UTF-8" in refusal(purge, piped="long enough".encode("utf-16"))


def test_a_damaged_key_is_refused_before_anything_is_restored(home, tmp_path):
    (key := tmp_path / "encryption.json").write_text('{"key": "cut short"}')
    assert "is not an encryption.json" in refusal(restore, key, "--key", key)
    assert not home.exists()
