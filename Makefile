PYTHON ?= python3
BIN := .venv/bin
PIP_FLAGS ?=
BASELINE ?= ../shared/bench/gloo_baseline.py
CIFAR10 ?= $(error set CIFAR10 to a folder of its images, as `image-folder` reads them)

.PHONY: demo test lint bench proto

demo: .venv/.product
	$(BIN)/peermix run quickstart

# A file's tests share their processes, so they stay together. Each of those would recompile peermix without bytecode.
test: lint
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder $(PYTEST_FLAGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.dev
	$(BIN)/python benchmarks/ring.py --baseline $(BASELINE) --interfaces cluster 8 simulator rest containers
	$(BIN)/python benchmarks/suite.py --cifar10 $(CIFAR10)
	$(BIN)/python benchmarks/methods.py
	$(BIN)/python benchmarks/scale.py
	$(BIN)/python benchmarks/links.py
	$(BIN)/python benchmarks/networks.py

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
