# `make demo` and `make test` each set up .venv for themselves.
PYTHON ?= python3
BIN := .venv/bin
EXAMPLES ?= 20000
KILLS ?= 200
SEED ?= 1
BENCHMARKS ?= joins joins.limits reporting latency load server check migrations

.PHONY: demo test lint fuzz chaos soak hosts bench

demo: .venv/installed
	$(BIN)/shardjoin demo

test: .venv/installed-test
	$(BIN)/pytest -q -n 2 --dist loadfile -m "not hosts"

lint: .venv/installed-test .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

fuzz: .venv/installed-test
	FUZZ_EXAMPLES=$(EXAMPLES) FUZZ_SEED=$(SEED) $(BIN)/pytest -q -s tests/differential
	FUZZ_EXAMPLES=$$(($(EXAMPLES) / 50 + 1)) FUZZ_SEED=$(SEED) $(BIN)/pytest -q tests/check/test_generated.py
	EQUALITY_PAIRS=1000 $(BIN)/pytest -q tests/joins/test_equality.py

chaos: .venv/installed-test
	$(BIN)/python -m tests.storage.chaos --kills $(KILLS) --seed $(SEED)

soak: .venv/installed-test
	SOAK_QUERIES=5000 $(BIN)/pytest -q -s tests/runtime/test_soak.py

# Needs root: it builds three machines out of network namespaces.
hosts: .venv/installed-test
	$(BIN)/pytest -q -m hosts

bench: .venv/installed-test .venv/installed-bench
	for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name || exit; done

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/installed-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[$*]"
	touch $@
