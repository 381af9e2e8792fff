PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test slow-test lint docs notebooks benchmarks

demo: .venv/installed
	$(BIN)/python -c "import maxent_jax as mx; search = mx.cross_validate(mx.datasets.shona(), model_name='shona'); print(search, search.model, sep='\n\n')"

test: .venv/installed
	$(BIN)/pytest -q -n auto --dist loadfile

slow-test: .venv/installed
	$(BIN)/pytest -q -n auto --dist loadfile -m slow

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

# Builds the manual in site/. A broken link or anchor is an error. ruff, on the path, lays out the signatures.
docs: .venv/installed
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/mkdocs build

# NOTEBOOK_FLAGS=--inplace stores the new outputs.
notebooks: .venv/installed
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/jupyter execute $(NOTEBOOK_FLAGS) notebooks/*.ipynb

benchmarks: .venv/installed
	$(BIN)/python -m benchmarks

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
