PYTHON ?= python3
BIN := .venv/bin
UV := $(or $(shell command -v uv),.tools/bin/uv)
INSTALLED := .venv/.installed
PEERS := .peers/dbt/.installed .peers/airflow/.installed .peers/soda/.installed \
	.peers/fakesnow/.installed .peers/bqemulator/.installed .peers/schemathesis/.installed \
	.peers/oidc/.installed
RIVALS := .peers/soda/.installed .peers/datahub/.installed .peers/evidently/.installed

.PHONY: demo up install test test-all lint format peers pins benchmark

demo: $(INSTALLED)
	$(BIN)/headwater up --demo

up: $(INSTALLED)
	$(BIN)/headwater up

install: $(INSTALLED)

test: $(INSTALLED)
	$(BIN)/pytest -n logical --maxprocesses 4 --dist loadfile -m "not slow"

test-all: test $(PEERS)
	$(BIN)/pytest -n 2 --dist loadfile -m slow --durations 20

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python manage.py makemigrations --check --dry-run --settings tests.settings

format: $(INSTALLED)
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

peers: $(PEERS)

benchmark: $(INSTALLED) $(RIVALS)
	$(BIN)/python -m benchmarks

pins: | $(UV)
	$(UV) pip compile --quiet --universal --python-version 3.11 --no-annotate --no-header \
		pyproject.toml --group dev -o constraints.txt

$(INSTALLED): pyproject.toml constraints.txt | $(UV)
	$(UV) venv --quiet --allow-existing --python $(PYTHON) .venv
	$(UV) pip install --quiet --compile-bytecode --python .venv -c constraints.txt -e . --group dev
	touch $@

.peers/%/.installed: tests/peers/%.txt | $(UV)
	$(UV) venv --quiet --clear --python $(PYTHON) .peers/$*
	$(UV) pip install --quiet --python .peers/$* -r $<
	touch $@

.peers/oidc/.installed: tests/peers/oidc/package.json
	mkdir -p .peers/oidc && cp $< .peers/oidc
	npm install --silent --no-audit --no-fund --prefix .peers/oidc
	touch $@

# Debian's Python comes without pip or venv; uv's own installer needs neither.
.tools/bin/uv:
	$(PYTHON) -m pip install --quiet --target .tools uv \
		|| { $(PYTHON) -m venv .tools && .tools/bin/pip install --quiet uv; } \
		|| curl -LsSf https://astral.sh/uv/install.sh | UV_UNMANAGED_INSTALL=.tools/bin sh
