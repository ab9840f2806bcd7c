PYTHON ?= python3
BIN := .venv/bin
# The release that the tests are run with. It is installed first so that pip takes a local build.
TORCH := torch==2.13.0

.PHONY: demo test lint benchmark

demo: .venv/core.stamp
	$(BIN)/skcross compare --html report.html

test: .venv/test.stamp
	OMP_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses=auto --dist=worksteal

lint: .venv/test.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# One benchmark of benchmarks/, such as: make benchmark NAME=social
NAME ?= core
benchmark: .venv/benchmark.stamp .venv-rectools/stamp
	$(BIN)/python -m benchmarks.$(NAME)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/core.stamp: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e .
	@touch $@

.venv/test.stamp: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q $(TORCH)
	$(BIN)/pip install -q -e ".[neural,distributed,test,lint]"
	@touch $@

.venv/benchmark.stamp: .venv/test.stamp
	$(BIN)/pip install -q -e ".[benchmark]"
	@touch $@

# rectools pins an older NumPy, and a fork that also imports as implicit.
.venv-rectools/stamp:
	$(PYTHON) -m venv .venv-rectools
	.venv-rectools/bin/pip install -q rectools
	@touch $@
