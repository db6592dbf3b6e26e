# Needs only Python 3.11 or newer. Pass options on with ARGS, as in: make run ARGS="--port 8080"

PYTHON ?= $(shell for name in python3 python3.14 python3.13 python3.12 python3.11 python; do \
	$$name -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$name && break; done)
BIN := .venv/bin
# The pinned pip takes half the time of the one in Python 3.11. It would compile on one core only.
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt

.PHONY: setup run test test-slow bench lint

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@test -n "$(PYTHON)" || { echo "alyxlite needs Python 3.11 or newer. Name one: make PYTHON=/path/to/python"; exit 1; }
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@echo "Installing Python packages (once; a few minutes)"
	$(INSTALL) pip
	$(INSTALL) --editable ".[dev]"
	-$(BIN)/python -m compileall -qq -j 0 .venv/lib alyxlite traces agent
	@touch $@

run: setup
	@exec $(BIN)/alyxlite up $(ARGS)

test: setup
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

test-slow: setup
	$(BIN)/pytest -m slow $(ARGS)

bench: setup
	$(BIN)/python -m tests.benchmarks $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --num-workers 2
	$(BIN)/lint-imports
