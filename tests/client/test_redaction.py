import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from headwater.redaction import hints_in, redact, redact_text

SECRET = "fake7pw"
LEAKS = [
    "postgresql://me:{}@db:5432/shop",
    "redis://:{}@cache",
    "mysql://me@corp:a@{}@db/shop",
    "postgres://me:a/{}@db/shop",
    "https://{0}{0}{0}@git.example/repo",
    "jdbc:mysql://db/x?user=me&password={}&ssl=true",
    "jdbc:oracle:thin:me/{}@db:1521",
    "me:{}@tcp(db:3306)/shop",
    "Server=db;Pwd={{{}}};Encrypt=yes",
    "DefaultEndpointsProtocol=https;AccountKey={}==;EndpointSuffix=x",
    "https://a.example/b?sv=1&sig={}",
    "https://a.example/b?X-Amz-Signature={}",
    "host=db password='a b {}'",
    "PGPASSWORD={} psql",
    "export DB_PASS={}",
    "export STRIPE_KEY={}",
    "password = {}",
    "password:{}",
    "api_key: {}",
    "connect(user='me', password=\"{}\")",
    "{{'client_secret': '{}'}}",
    '{{"apiKey":"{}"}}',
    '"{{\\"password\\": \\"{}\\"}}"',
    "os.environ['TOKEN'] = '{}'",
    "CREATE USER me WITH PASSWORD '{}'",
    "CREATE USER me IDENTIFIED BY {}",
    "COPY t FROM 's3://b' CREDENTIALS 'aws_access_key_id=a;aws_secret_access_key={}'",
    "COPY t FROM 's3://b' SECRET_ACCESS_KEY '{}'",
    "CREATE STAGE s CREDENTIALS=(AWS_KEY_ID='a' AWS_SECRET_KEY='{}')",
    "Authorization: Basic {}",
    "{{'Authorization': 'Bearer {}'}}",
    "sent Bearer {}",
    "loader --db-password {} --verbose",
    "mysql -u me -p{} shop",
    "curl -s -u me:{} https://a.example",
    "fs.azure.account.key.lake.dfs.core.windows.net={}",
    "-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----",
    "pushed with ghp_{0}{0}{0}",
    "eyJhbGciOiJIUzI1.eyJzdWIiOiIx.{}",
    "https://hooks.slack.com/services/T0/B0/{}",
]
HARMLESS = [
    "https://a.example:8080/users?mail=me@a.example",
    "abfss://raw@lake.example/orders",
    "git@git.example:shop/repo.git",
    "select a.token, b.password_changed_at from a join b on a.token = b.token",
    "where token = %s and partition_key = 7",
    'password authentication failed for user "me"',
    "Unexpected token 'foo' at line 3",
    "auth.public.password_reset_token",
    "arn:aws:secretsmanager:eu-west-1:1:secret:orders",
    "Done. PASS=5 WARN=1",
]


@pytest.mark.parametrize("template", LEAKS)
def test_a_secret_in_text_is_removed(template):
    redacted = redact_text(template.format(SECRET))
    assert SECRET not in redacted
    assert redact_text(redacted) == redacted


@pytest.mark.parametrize("text", HARMLESS)
def test_other_text_is_left_alone(text):
    assert redact_text(text) == text


def test_the_text_around_a_secret_is_kept():
    text = "f(password=a1, url='pg://me:b2@db/x?token=c3&ssl=on') failed"
    assert redact_text(text) == "f(password=***, url='pg://me:***@db/x?token=***&ssl=on') failed"


@pytest.mark.parametrize(
    "value",
    [
        {"spark.hadoop.fs.s3a.secret.key": SECRET},
        {"dbPassword": SECRET},
        {"FERNET_KEY": SECRET},
        {"password": 7777},
        {"credentials": {"value": [SECRET]}},
        {"fields": {"password": SECRET}},
        [{"name": "DB_PASSWORD", "value": SECRET}],
        [{"key": "size", "name": "api token", "value": SECRET}],
        ["loader", "--token", SECRET],
        {f"pg://m:{SECRET}@d": 1},
    ],
)
def test_a_secret_is_known_by_its_name(value):
    redacted = json.dumps(redact(value, hints_in(msgspec.json.encode(value))))
    assert SECRET not in redacted
    assert "7777" not in redacted


def test_columns_and_counts_with_such_names_are_kept():
    value = {
        "fields": {"password": {"inputFields": [{"name": "users", "field": "password"}]}},
        "columns": ["token", "email"],
        "max_tokens": 20,
        "unique_key": "order_id",
        "author": "ana",
    }
    assert redact(value) == value


@given(st.sampled_from(LEAKS), st.text(" \n.", max_size=3), st.text(" \n", max_size=3))
def test_the_quick_scan_of_encoded_json_misses_nothing(template, before, after):
    value = {"a": [before + template.format(SECRET) + after]}
    assert SECRET not in str(redact(value, hints_in(msgspec.json.encode(value))))
