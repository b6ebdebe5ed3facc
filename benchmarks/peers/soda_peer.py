"""Runs in Soda's environment."""

import json
import sys
import time
from collections import defaultdict

from soda_core.common.yaml import ContractYamlSource, DataSourceYamlSource
from soda_core.contracts.contract_verification import ContractVerificationSession

asked = json.load(sys.stdin)
place = asked["database"]
connection = {key: place[key] for key in ("host", "user", "password")}
connection |= {"port": int(place["port"]), "database": place["dbname"]}
source = {"type": "postgres", "name": "shop", "connection": connection}
by_column = defaultdict(list)
for number, (name, column, check) in enumerate(asked["checks"]):
    [(kind, terms)] = check.items()
    by_column[column].append({kind: terms | {"name": name, "qualifier": f"q{number}"}})
contract = {
    "dataset": f"shop/{place['dbname']}/public/orders",
    "columns": [{"name": name, "checks": checks} for name, checks in by_column.items()],
    "checks": [{"row_count": {"name": "rows"}}],
}

seconds = []
for _ in range(1 + 2 * asked["rounds"]):
    began = time.perf_counter()
    session = ContractVerificationSession.execute(
        contract_yaml_sources=[ContractYamlSource.from_str(json.dumps(contract))],
        data_source_yaml_sources=[DataSourceYamlSource.from_str(json.dumps(source))],
    )
    seconds.append(time.perf_counter() - began)
results = session.contract_verification_results[0].check_results
answers = {result.check.name: result.threshold_value for result in results}
print(json.dumps({"seconds": min(seconds), "answers": answers}))
