PYTHON ?= python3
BIN := .venv/bin
LOWEST := .venv/lowest

PYTEST := $(BIN)/pytest -q --numprocesses=auto --maxprocesses=4 --dist=worksteal

.PHONY: run test test-slow test-all test-lowest notebooks lint docs bench

# make run CONFIG=examples/own_loss.toml OUT=somewhere
run: .venv/has-base
	$(BIN)/fuzzy-teach run $(if $(CONFIG),"$(CONFIG)") $(if $(OUT),--out "$(OUT)")

test: .venv/has-test
	$(PYTEST) --quick

test-slow: .venv/has-test
	$(PYTEST) --slow

test-all: .venv/has-test
	$(PYTEST)

# A second environment, with the lowest version of each dependency that pyproject.toml allows.
test-lowest: .venv/has-test
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct --only-binary :all: --editable ".[cluster,data]"
	$(LOWEST)/bin/python tests/lowest_versions.py

notebooks: .venv/has-test
	$(PYTEST) tests/test_notebooks.py

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/has-docs
	$(BIN)/mkdocs build --strict

bench: .venv/has-bench
	$(BIN)/python benchmarks/medians.py

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "Python 3.11 or newer is needed: make PYTHON=python3.11 ...")'
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".$(if $(filter base,$*),,[$*])"
	@touch $@
