PYTHON ?= python3
BIN := .venv/bin
TESTED_HERMES := 0.19.0 0.13.0
hermes = $(foreach release,$(1),.cache/hermes/$(release)/ready)

.PHONY: test lint

test: .venv/dev $(call hermes,$(TESTED_HERMES))
	$(BIN)/pytest -q -n 2

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

.venv/dev: .venv/ready
	$(BIN)/pip install -q -e '.[dev]'
	touch $@

# Where a release cannot be installed its tests skip, except in CI.
.cache/hermes/%/ready:
	$(PYTHON) -m venv $(@D)
	-$(@D)/bin/pip install -q hermes-agent==$* && touch $@
