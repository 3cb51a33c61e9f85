PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
DEMO_FILM := $(BIN)/python -c "import data_store; print(data_store.__path__[0] + '/data/RG1_UNCR.dcm')"

.PHONY: demo test lint bench

demo: .venv/demo.stamp
	@$(BIN)/hilum analyze "$$($(DEMO_FILM))"

test: .venv/dev.stamp
	$(BIN)/pytest

lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/dev.stamp
	$(BIN)/python -m benchmarks.speed

.venv/%.stamp: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[$*]"
	@touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv
