from datetime import timedelta

from accounts.actors import OPERATOR
from accounts.tokens import actor_for_token, create_token
from metadata_app.console.template_tags import period, with_article


def test_a_period_is_in_the_largest_unit_that_is_exact():
    spans = [timedelta(days=days) for days in (3_650, 365, 400, 1.5)]
    assert list(map(period, spans)) == ["10 years", "1 year", "400 days", "1 d 12 h"]


def test_an_article_follows_the_sound():
    nouns = ("metric", "ML model", "API")
    assert list(map(with_article, nouns)) == ["a metric", "an ML model", "an API"]


def test_only_an_admins_token_speaks_as_the_command_line(db):
    secrets = [create_token(OPERATOR.name, role, OPERATOR) for role in ("admin", "viewer")]
    names = [actor_for_token(secret).name for secret in secrets]
    assert names == ["command line", "token command line"]
