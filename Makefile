PYTHON ?= python3
KUBE ?= 1.34
BIN := .venv/bin
export SANDBOX_KUBE := $(KUBE)
# Without bytecode, each of hundreds of runs would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test soak promises bench lint schema lock

demo: .venv/installed
	$(BIN)/python -m sandbox demo

test: .venv/installed
	$(BIN)/pytest -n 6 --dist worksteal

soak: .venv/installed
	$(BIN)/pytest -n 6 --dist worksteal -m soak

# The generative part of the soak. SEEDS=100-199 or SEEDS=7,42 chooses the seeds.
promises: .venv/installed
	$(BIN)/pytest -n 6 --dist worksteal -m soak tests/generative

bench: .venv/installed
	$(BIN)/python -m benchmarks $(BENCH)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

schema: .venv/installed
	$(BIN)/python -m tests.support.schema > docs/events.schema.json

lock: .venv/installed
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev \
		--no-header --no-annotate pyproject.toml --output-file requirements.lock

.venv/installed: requirements.lock pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements.lock
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@
