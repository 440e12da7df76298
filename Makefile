PYTHON ?= python3
BIN := .venv/bin
COMPILE := $(BIN)/python -m compileall -q protocol server clients/python clients/web loadtest
# Without npm, the tests that need it are skipped.
JS_TOOLS := $(if $(shell command -v npm),node_modules/.installed)

.PHONY: run test lint docs bench

run: .venv/.installed
	$(BIN)/rankwire demo

# Many tests mostly wait for other processes. They start hundreds, which may not cache bytecode.
test: .venv/.installed $(JS_TOOLS)
	@$(COMPILE)
	$(BIN)/pytest --numprocesses 4 --dist worksteal $(ARGS)

lint: .venv/.installed node_modules/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent check

bench: .venv/.installed
	@$(COMPILE)
	@$(BIN)/python -m rankwire.loadtest.bench $(ARGS)

docs: .venv/.installed node_modules/.installed
	$(BIN)/python protocol/make_exports.py
	$(BIN)/python docs/make_ops.py > docs/ops.md
	$(BIN)/python clients/js/make_types.py
	$(BIN)/python clients/csharp/make_sources.py
	$(BIN)/python clients/web/make_vendor.py

.venv/.installed: pyproject.toml $(wildcard server/rankwire/server/ranking/speedups/*)
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Rankwire needs Python 3.11 or newer: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	@touch $@

node_modules/.installed: package-lock.json
	@command -v npm >/dev/null || { echo "The JavaScript checks need npm: install Node 20 or newer." >&2; exit 1; }
	npm ci --no-audit --no-fund
	@touch $@
