# `make demo` and `make test` each set up .venv for themselves.
PYTHON ?= python3
BIN := .venv/bin
PLAY := shardjoin/server/play
EXAMPLES ?= 20000
KILLS ?= 200
QUERIES ?= 500
SEED ?= 1
BENCHMARKS ?= joins joins.limits joins.memory wide_rows tpch cores latency load storage server protocols check migrations planning functions gateway gateway_shuffle

.PHONY: demo test gateway lint fuzz releases chaos soak hosts clients functions page editor bench

demo: .venv/installed
	$(BIN)/shardjoin demo

test: .venv/installed-test
	$(BIN)/pytest -q -n 2 --dist loadfile -m "not hosts and not clients and not functions and not page" \
		--ignore tests/gateway

functions: .venv/installed-test
	$(BIN)/pytest -q -n 2 -m functions tests/functions tests/operators

# Needs Debian's chromium, and for the gateway's part its clickhouse-server.
page: .venv/installed-test
	$(BIN)/pytest -q -m page tests/server/page

# Needs Node. What it builds is committed, so that installing the package needs none.
editor:
	rm -rf build/editor && mkdir -p build && cp -r $(PLAY)/editor build/editor
	cd build/editor && npm install --silent --no-audit --no-fund --ignore-scripts --no-package-lock
	cd build/editor && node build.mjs ../../$(PLAY)/static

# Needs Debian's clickhouse-server. OLDER=1 adds ClickHouse 25.8; FUZZ_EXAMPLES, more queries.
gateway: .venv/installed-test $(if $(OLDER),.venv/older-chdb/ready)
	$(if $(OLDER),OLDER_CHDB_PYTHON=$(CURDIR)/.venv/older-chdb/bin/python) \
		$(BIN)/pytest -q -n 2 --dist loadfile tests/gateway

lint: .venv/installed-test .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

fuzz: .venv/installed-test
	FUZZ_EXAMPLES=$(EXAMPLES) FUZZ_SEED=$(SEED) $(BIN)/pytest -q -s tests/differential
	FUZZ_EXAMPLES=$$(($(EXAMPLES) / 50 + 1)) FUZZ_SEED=$(SEED) $(BIN)/pytest -q tests/check/test_generated.py
	EQUALITY_PAIRS=1000 $(BIN)/pytest -q tests/joins/test_equality.py

releases: .venv/installed-test .venv/older-chdb/ready
	OLDER_CHDB_PYTHON=$(CURDIR)/.venv/older-chdb/bin/python RELEASE_QUERIES=$(QUERIES) \
		RELEASE_SEED=$(SEED) $(BIN)/pytest -q -s tests/check/releases

# ClickHouse 25.8, which still has the old analyzer.
.venv/older-chdb/ready: | $(BIN)/pip
	$(PYTHON) -m venv .venv/older-chdb
	.venv/older-chdb/bin/pip install --quiet chdb==4.0.1
	touch $@

chaos: .venv/installed-test
	$(BIN)/python -m tests.storage.chaos --kills $(KILLS) --seed $(SEED)

soak: .venv/installed-test
	SOAK_QUERIES=5000 $(BIN)/pytest -q -s tests/runtime/test_soak.py

# Needs root: it builds three machines out of network namespaces.
hosts: .venv/installed-test
	$(BIN)/pytest -q -m hosts

# Needs Node, and Debian's clickhouse-client. The others have pins that clash, so each has a folder.
clients: .venv/installed-test .venv/clients/ready .venv/dbt/ready .venv/node/ready
	$(BIN)/pytest -q -n 2 -m clients tests/clients

bench: .venv/installed-test .venv/installed-bench
	for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name || exit; done

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/clients/ready: tests/clients/requirements.txt
.venv/dbt/ready: tests/clients/dbt/requirements.txt
.venv/clients/ready .venv/dbt/ready:
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --no-compile --requirement $^
	touch $@

.venv/node/ready:
	npm install --silent --no-audit --no-fund --ignore-scripts --prefix $(@D) @clickhouse/client@1.25
	touch $@

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/installed-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[$*]"
	touch $@
