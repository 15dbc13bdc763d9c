# `make demo` and `make test` each set up .venv for themselves.
PYTHON ?= python3
BIN := .venv/bin
EXAMPLES ?= 20000
SEED ?= 1

.PHONY: demo test lint fuzz chaos soak hosts bench docs constraints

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

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/installed-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[$*]"
	touch $@
