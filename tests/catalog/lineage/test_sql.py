"""The parser alone."""
# ruff: noqa: E501

import pytest

from catalog.parsing.queries import Query
from catalog.parsing.sql.bounded import BoundedTracer
from catalog.parsing.sql.shapes import Question, Table
from catalog.parsing.sql.tracing import trace
from tests.catalog.lineage import corpus, experiment
from tests.needs import shared

INPUTS = [
    Table("a", ["db.s.a"], ["id", "x", "y"], True),
    Table("b", ["db.s.b"], ["id", "z"], True),
    Table("p", ["db.s.p"]),  # No columns are known of these two.
    Table("q", ["db.s.q"]),
]
OUTPUT = Table("out", ["db.s.out"], ["k", "v"], True)
# `>` gives a value, `~` filters, joins or orders, and `?` cannot be ruled out.
CASES = """
postgres | select x as v from a where y > 0 | a.x>v a.y~
postgres | select x from a join b using (id) | a.id~ a.x>x b.id~
postgres | select rank() over (partition by y order by x) r from a | a.x~r a.y~r
postgres | select x as y, y as old from a | a.x>y a.y>old
postgres | select "X" from DB.S."a" | a.x>X
postgres | select count(*) n from a |
postgres | select to_json(b) j from b | b.id>j b.z>j
postgres | select distinct on (id) x from a order by id, y | a.id~ a.x>x a.y~
postgres | select w from p | p.w>w
postgres | select w from p, a | p.w>w
postgres | select w from p, q | p.w?w q.w?w
postgres | select * from p | p.*>*
postgres | select x from a union all select * from p | a.x>x p.*?x
postgres | create view s.out (k) as select z from b | b.z>k
postgres | insert into s.out select id, z from b | b.id>k b.z>v
postgres | insert into out (v) select z from b | b.z>v
postgres | update out set v = b.z from b where b.id = out.k | b.id~ b.z>v
postgres | delete from out using b where b.id = out.k | b.id~
postgres | create temp table t as select x m from a; insert into out (k) select m from t | a.x>k
postgres | insert into other select x from a; insert into out (k) select z from b | b.z>k
postgres | merge into out o using b on o.k = b.id when matched then update set v = z when not matched then insert (k) values (id) | b.id>k b.id~ b.z>v
snowflake | select f.value:n::int n from a, lateral flatten(input => a.x) f | a.x>n a.x~
snowflake | select * exclude (id, y) rename (x as v) from a | a.x>v
snowflake | select datediff(day, x, y) d, d + 1 e from a | a.x>d a.x>e a.y>d a.y>e
bigquery | select * except (id) from `db.s.b` | b.z>z
bigquery | select i.sku, x.city from `db`.`s`.`a`, unnest(y) i | a.x>city a.y>sku a.y~
bigquery | select array(select e from unnest(x) e) l from a | a.x>l
spark | select e from a lateral view explode(x) t as e | a.x>e a.x~
spark | insert overwrite table s.out select x, y from a | a.x>k a.y>v
databricks | merge into out using b on k = id when matched then update set * | b.id>id b.id~ b.z>z
mysql | select `x` from `s`.`a` where `y` = "text" | a.x>x a.y~
tsql | select top 1 [x] into s.out from a order by y | a.x>x a.y~
redshift | select listagg(x) within group (order by y) l from a | a.x>l a.y>l
trino | select e from a cross join unnest(x) as t (e) | a.x>e a.x~
postgres | create temp table t as select x m, y n from a; update t set m = n; insert into out (k) select m from t | a.x>k a.y>k
postgres | create temp table t as select x m, y n from a; delete from t where n > 0; insert into out (k) select m from t | a.x>k a.y~
postgres | insert into out (k) select x from a; update out set v = k | a.x>k a.x>v
postgres | insert into out select x, y from a on conflict (k) do update set v = (select max(z) from b) | a.x>k a.x~ a.y>v b.z>v
mysql | insert into out (k) select x from a on duplicate key update v = values(k) + id | a.x>k a.x>v a.id>v
postgres | update out set (k, v) = (select id, z from b) | b.id>k b.z>v
postgres | update out set (k, v) = (x, y) from a | a.x>k a.y>v
mysql | update out join b on b.id = out.k set out.v = b.z | b.id~ b.z>v
tsql | update o set v = b.z from out o join b on b.id = o.k | b.id~ b.z>v
postgres | create table s.new as select x k from a; alter table s.out rename to old; alter table s.new rename to out | a.x>k
snowflake | create table new as select x k from a; alter table out swap with new | a.x>k
snowflake | create or replace table out clone b | b.id>id b.z>z
spark | cache table t as select x from a; insert overwrite table out partition (k = '1') select x from t | a.x>v
bigquery | declare m default (select max(z) from b); insert into out (k) select x from a where y > m | a.x>k a.y~ b.z~
tsql | declare @m int; select @m = max(z) from b; insert into out (k) select @m | b.z>k
postgres | select unnest(x) u, y from a | a.x>u a.x~ a.y>y
postgres | select row_to_json(t) j from p t | p.*?j
postgres | select $1 v from a |
snowflake | select $2 v, t.$3 w from identifier('db.s.a') t | a.x>v a.y>w
snowflake | select z from table('db.s.b') | b.z>z
duckdb | select #2 v, [e + 1 for e in y] l from a | a.x>v a.y>l
bigquery | select array_agg(x)[offset(0)].* from a | a.x?
clickhouse | select x from a order by y limit 1 by id | a.id~ a.x>x a.y~
no-such-dialect | select x from a | a.x>x
"""


def question(sql, dialect="postgres"):
    return Question([Query(sql, dialect)], INPUTS, OUTPUT)


@pytest.mark.parametrize("case", CASES.strip().splitlines())
def test_each_dialect_and_statement(case):
    dialect, sql, expected = map(str.strip, case.split("|"))
    traced = trace(question(sql, dialect))
    assert traced.problem == ""
    found = [
        f"{key}.{link.source}{'>' if link.is_direct else '~' if link.is_certain else '?'}{link.target}"
        for key, links in traced.links.items()
        for link in links
    ]
    assert sorted(found) == sorted(expected.split())


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        ("select from where", "Not understood as duckdb SQL at line 1"),
        ("select 'x from a", "is a quote left open?"),
        ("select columns('x.*') from a", "chooses columns by a pattern"),
        ("insert into other select x from a", "No statement in the SQL says"),
        ("select x from elsewhere.a", "It reads elsewhere.a"),
        pytest.param("select " + "1," * 600_000, "over 1,000,000 characters", id="long"),
    ],
)
def test_what_cannot_be_traced_gives_a_reason_and_no_link(sql, reason):
    traced = trace(question(sql, "duckdb"))
    assert reason in traced.problem
    assert traced.links == {}


def test_parsing_is_bounded_and_never_fatal():
    tracer = BoundedTracer(seconds=0.001)
    assert "stopped after" in tracer(question("select " + "x," * 100_000 + "y from a")).problem
    tracer.seconds = 10
    assert tracer(question("select " + "(" * 20_000 + "x" + ")" * 20_000)).problem
    assert tracer(question("select x from a")).columns == ["x"]
    assert tracer.close() == 0


def test_lineage_agrees_with_changing_each_source_column_in_duckdb():
    agreed, extra, missed = experiment.compare()
    assert len(experiment.QUERIES) >= 30
    assert missed == []
    assert len(agreed) / (len(agreed) + len(extra)) > 0.93, extra


def test_the_corpus_is_resolved():
    shared("corpus/dbt")
    _, columns, unresolved, _ = zip(*corpus.resolved_columns(), strict=True)
    assert sum(map(len, columns)) > 5_000
    assert sum(map(len, unresolved)) / sum(map(len, columns)) < 0.03
