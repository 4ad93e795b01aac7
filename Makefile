PYTHON ?= python3
CONFIG ?= configs/quick.yaml
BIN := .venv/bin
CYTHON := $(shell find core_cython -name '*.pyx' -o -name '*.pxd')
BUILD_INPUTS := pyproject.toml setup.py $(CYTHON) $(shell find core_cython -name '*.h')

.PHONY: run test test-slow lint benchmark

run: .venv/installed
	$(BIN)/mixexp run "$(CONFIG)"
	$(BIN)/mixexp summarize

test: .venv/installed-dev
	$(BIN)/pytest -n auto

test-slow: .venv/installed-dev
	$(BIN)/pytest -n auto -m slow

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	@echo cython-lint; PATH="$(BIN):$$PATH" cython-lint $(CYTHON)
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/mypy

benchmark: .venv/installed
	$(BIN)/python benchmarks/run.py

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: $(BUILD_INPUTS) | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: $(BUILD_INPUTS) | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[test,lint]"
	touch .venv/installed $@
