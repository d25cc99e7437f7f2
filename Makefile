PYTHON ?= python3
BIN := .venv/bin
DEMO := .cache/demo
HERMES_RELEASES ?= 0.13.0 0.14.0 0.15.2 0.16.0 0.17.0 0.18.2 0.19.0
INSTALL_PYTHONS ?= python3.11 python3.13
FUZZ_SECONDS ?= 300
hermes = $(foreach release,$(1),.cache/hermes/$(release)/ready)

.PHONY: demo quick test lint docs bench test-releases test-installs test-systemd test-phoenix fuzz

demo: .venv/ready
	@echo "== Runs that real Hermes logged"
	rm -rf $(DEMO) && mkdir -p $(DEMO) && cp -R examples/recorded $(DEMO)/recorded
	$(BIN)/hermes-eval collect --home $(DEMO)/recorded --tz UTC
	$(BIN)/hermes-eval runs --home $(DEMO)/recorded
	@echo; echo "== Three weeks of made-up history, with a change that made things worse"
	$(BIN)/python examples/make_history.py $(DEMO)/history
	$(BIN)/hermes-eval collect --home $(DEMO)/history
	$(BIN)/hermes-eval grade --home $(DEMO)/history
	$(BIN)/hermes-eval status --home $(DEMO)/history || test $$? = 1  # it has problems to show
	$(BIN)/hermes-eval compare --home $(DEMO)/history
	$(BIN)/hermes-eval report --home $(DEMO)/history
	$(BIN)/hermes-eval panel --home $(DEMO)/history --out $(DEMO)/panel.html

quick: .venv/dev
	$(BIN)/python -m compileall -q hermes_eval hermes_tool_policy
	$(BIN)/pytest -q -n 2 --dist worksteal -m "not hermes and not slow"

test: .venv/dev $(call hermes,0.19.0 0.13.0)
	$(BIN)/pytest -q -n 2 --dist worksteal

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/ready
	$(BIN)/python -m scripts.make_docs

# The targets below are opt-in; docs/reference/testing.md says what each needs.

bench: .venv/bench $(call hermes,0.19.0)
	$(BIN)/python -m compileall -q hermes_eval hermes_tool_policy
	status=0; for part in scoring grading masking open_runs policy answers stores suites gates rehearsal rehearsal_verdicts; do $(BIN)/python -m benchmarks.$$part || status=1; done; exit $$status

test-releases: .venv/dev $(call hermes,$(HERMES_RELEASES))
	status=0; for release in $(HERMES_RELEASES); do echo "== Hermes $$release"; \
	CI=true $(BIN)/pytest -q -n 2 -m hermes --hermes $$release tests/collector tests/policy || status=1; done; exit $$status

test-installs: .venv/dev $(call hermes,0.19.0)
	CI=true $(BIN)/pytest -v tests/product/test_install.py $(addprefix --python=,$(INSTALL_PYTHONS))

test-systemd: .venv/dev
	tests/vm/run

test-phoenix: .venv/dev .cache/phoenix/ready
	CI=true $(BIN)/pytest -v tests/export/phoenix.py

fuzz: .venv/fuzz
	for target in log hook bash; do $(BIN)/python -m tests.fuzz.$$target -max_total_time=$(FUZZ_SECONDS) || exit; done

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

.venv/dev .venv/bench .venv/fuzz: .venv/ready
	$(BIN)/pip install -q -e '.[dev,$(@F)]'
	touch $@

# Phoenix 20.26 does not start with the next OpenTelemetry SDK.
.cache/phoenix/ready:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install -q 'arize-phoenix~=20.26' 'opentelemetry-sdk<1.46'
	touch $@

# Where a release cannot be installed its tests skip, except in CI.
.cache/hermes/%/ready:
	$(PYTHON) -m venv $(@D)
	-$(@D)/bin/pip install -q 'hermes-agent[anthropic]==$*' && touch $@
