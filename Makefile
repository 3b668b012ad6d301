PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-systemd lint bench docs translations

demo: .venv/.has-core
	$(BIN)/flotdose simulate

# Many tests wait for sockets, so a third worker fills two cores.
test: .venv/.has-test
	$(BIN)/pytest -n 3

# It takes root and about half an hour, so it is not part of CI.
test-systemd: .venv/.has-core
	$(BIN)/python tests/systemd/machine.py

lint: .venv/.has-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.has-test .venv/.has-bench
	$(BIN)/python -m tests.benchmarks

# The pages that are generated from the code. Tests fail while they are out of date.
docs: .venv/.has-core
	$(BIN)/python tools/manual.py
	$(BIN)/python tools/scl.py

# Adds new texts to the .po file, names those that lack a translation, and compiles it.
translations: .venv/.has-test
	$(BIN)/python tools/catalogue.py

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.has-core: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
