import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from headwater.redaction import BLOCK, hints_in, redact, redact_text

SECRET = "fake7pw"
LEAKS = [
    'invalid input syntax for type integer: "{}"',
    "DETAIL:  Key (email)=({}) already exists.",
    "DETAIL:  Failing row contains (1, {}, null).",
    "Duplicate entry '{}' for key 'PRIMARY'",
    "Numeric value '{}' is not recognized",
    "Could not convert string '{}' to INT32",
    "Bad int64 value: {}",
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
    "DB_PASSWORD_PROD={}",
    "SECRET_KEY_BASE={}",
    "SNOWFLAKE_PASSWORD2={}",
    "ACME_KEY_PROD={}",
    "spark.executorEnv.ACME_KEY={}",
    "ACME_KEY=ab.{}",
    "db.password:{}",
    "sk-{0}{0}{0}{0}{0}",
    "acme_key = '{0}{0}{0}'",
    '{{"acme_key": "{}"}}',
    "user=me pass={}",
    "dbPass={}",
    'option("password", "{}")',
    "spark.conf.set('fs.s3a.secret.key', '{}')",
    "[('password', '{}')]",
    '[["user","me"],["spark.password","{}"]]',
    '{{"Name":"DB_PASSWORD","Value":"{}"}}',
    "password: str = '{}'",
    'password: str | None = "{}"',
    'password=f"{}"',
    "password=b'{}'",
    'password = """a {}"""',
    "PASSWORD\n  '{}'",
    "IDENTIFIED\nBY '{}'",
    "PASSWORD = N'{}'",
    "PASSWORD E'{}'",
    "PASSWORD $$a {}$$",
    "PASSWORD $x$a {}$x$",
    'OPTIONS (password "{}")',
    "MASTER_KEY = '{}'",
    "SET s3_secret_access_key TO '{}'",
    "<password>{}</password>",
    "<password><![CDATA[{}]]></password>",
    "<name>fs.s3a.secret.key</name>\n<value>{}</value>",
    "X-Api-Key:{}",
    "X-Auth-Token:{}",
    "https://a.example/b?key={}",
    "password\t=\t{}",
    "postgres%3A%2F%2Fme%3A{}%40db%2Fshop",
    "url=db%3Fpassword%3D{}%26ssl%3Don",
    "sk-proj-{0}{0}",
    "aws configure set aws_secret_access_key {}",
    "sqlplus scott/{}@orcl",
    "sqlplus -s scott/{}",
    "sqlcmd -S db -P {}",
    "sshpass -p {} ssh db",
    "Password=two {};",
    "Server=db;Password=two {}",
    "password={{a b;{}}}",
    "Cookie: a=1; session={}",
    "invalid token: {} at line 3",
    "basic.auth.user.info=me:{}",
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
    "unexpected token: foo at line 3",
    "Missing secret: db-main not found",
    'secret "db-main" not found',
    "Rotate secret: eu",
    '{"key":"contains_credentials","value":"yes"}',
    "Rotate secret: us-east-1",
    "config(unique_key='id', primary_key='id', partition_key='day', surrogate_key='sk')",
    "select customer_key from t where customer_key = 'c17'",
    "SELECT 1 FROM A JOIN B ON A.CUSTOMER_KEY=B.CUSTOMER_KEY WHERE CUSTOMER_KEY='C17'",
    "where password_changed_at = '2026-01-01' and token_count = 3",
    '["password","email"]',
    'insert into t("password", "email") values (1, 2)',
    'df.select("password", "email")',
    "insert into t(token, password_hash) values ('a@b.com','http://x/y'),",
    "sqlcmd -S db -p 1",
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
        {"Name": "DB_PASSWORD", "Value": SECRET},
        [["spark.password", SECRET]],
        [("password", SECRET)],
        *({name: SECRET} for name in ("fernet_key", "stripe_key", "openai_key", "acme_key")),
        *({name: SECRET} for name in ("acmeKey", "dbPass", "pass", "basic.auth.user.info")),
        {"nodes": {"model.shop.api_tokens": {"config": {"password": SECRET}}}},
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
        "pass": 5,
        "primary_key": "id",
        "partitionKey": "day",
        "names": ["password", "email"],
        "tags": [{"key": "contains_credentials", "value": "yes"}],
    }
    assert redact(value) == value


@given(st.sampled_from(LEAKS), st.text(" \n.", max_size=3), st.text(" \n", max_size=3))
def test_the_quick_scan_of_encoded_json_misses_nothing(template, before, after):
    value = {"a": [before + template.format(SECRET) + after]}
    assert SECRET not in str(redact(value, hints_in(msgspec.json.encode(value))))


@pytest.mark.parametrize("template", LEAKS)
def test_every_leak_has_a_hint_in_json(template):
    value = [template.format(SECRET)]
    assert SECRET not in str(redact(value, hints_in(json.dumps(value).encode())))


def test_a_plain_word_after_a_label_is_a_secret():
    assert redact_text("the access token: swordfish") == "the access token: ***"
    assert redact_text("with password: swordfish") == "with password: ***"


def test_the_nodes_and_columns_of_dbt_are_kept():
    column = {"name": "password", "description": "A hash.", "data_type": "text"}
    node = {"name": "api_tokens", "columns": {"password": column}, "sources": [["secrets", "all"]]}
    manifest = {
        "nodes": {"model.shop.api_tokens": node},
        "sources": {"source.shop.secrets.all": {"name": "all"}},
        "parent_map": {"model.shop.api_tokens": ["source.shop.secrets.all", "model.shop.users"]},
    }
    assert redact(manifest) is manifest


def test_only_what_holds_a_secret_is_copied():
    value = {"rows": [{"a": {}}], "settings": [{"token_x": SECRET}]}
    redacted = redact(value)
    assert redacted["rows"] is value["rows"]
    assert redacted["settings"] == [{"token_x": "***"}]
    assert value["settings"] == [{"token_x": SECRET}]


def test_keys_that_differ_only_in_their_secret_both_stay():
    value = {"pg://me:a1@db": 1, "pg://me:b2@db": 2}
    assert redact(value) == {"pg://me:***@db": 1, "pg://me:***@db (2)": 2}


def test_an_ordinary_event_has_no_hint():
    tag = {"key": "openlineage_client_version", "value": "1.0"}
    event = {"tags": [tag], "author": "ana@a.example", "success": True, "url": "pg://db:5432/a"}
    assert hints_in(msgspec.json.encode(event)) == []


@pytest.mark.parametrize("template", LEAKS)
def test_a_secret_across_two_blocks_is_removed(template):
    text = template.format(SECRET)
    before = "\n" * (BLOCK - len(text) // 2)
    assert redact_text(before + text) == before + redact_text(text)


def test_a_secret_longer_than_a_block_is_removed_whole():
    assert redact_text(f"token={'a' * 3 * BLOCK} then pwd=b") == "token=*** then pwd=***"
