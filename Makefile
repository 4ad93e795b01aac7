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

# Usage: $(call need_python,INTERPRETER,REMEDY)
need_python = @$(1) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
	{ echo "mixexp needs Python 3.11 or later, and $(1) is older or absent. $(2)" >&2; exit 1; }

$(BIN)/pip:
	$(call need_python,$(PYTHON),Install one and name it: make run PYTHON=python3.12)
	$(PYTHON) -m venv .venv

.venv/installed: $(BUILD_INPUTS) | $(BIN)/pip
	$(call need_python,$(BIN)/python,Delete it with: rm -r .venv)
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: $(BUILD_INPUTS) | $(BIN)/pip
	$(call need_python,$(BIN)/python,Delete it with: rm -r .venv)
	$(BIN)/pip install --quiet --editable ".[test,lint]"
	touch .venv/installed $@
