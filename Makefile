PYTHON ?= python3
BIN := .venv/bin
PIP_FLAGS ?=

.PHONY: demo test lint bench proto

demo: .venv/.product
	$(BIN)/peermix run quickstart

test: lint
	$(BIN)/pytest $(PYTEST_FLAGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.dev
	$(BIN)/python benchmarks/ring.py $(BENCH_FLAGS)

proto: .venv/.dev
	PATH="$(BIN):$$PATH" python -m grpc_tools.protoc -I proto --python_out=proto --grpc_python_out=proto \
		--mypy_out=proto --mypy_grpc_out=proto proto/peermix_proto/peermix.proto

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml | $(BIN)/python
	$(BIN)/pip install $(PIP_FLAGS) --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install $(PIP_FLAGS) --editable '.[dev]'
	touch $@ .venv/.product
