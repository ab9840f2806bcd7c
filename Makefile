PYTHON ?= python3
BIN := .venv/bin
# The release that the tests are run with. It is installed first so that pip takes a local build.
TORCH := torch==2.13.0
PYTEST_OPTIONS := -q --numprocesses=auto --dist=worksteal

.PHONY: demo test lint docs benchmark check-installs check-lowest

demo: .venv/core.stamp
	$(BIN)/skcross compare --html report.html

test: .venv/test.stamp
	OMP_NUM_THREADS=1 $(BIN)/pytest $(PYTEST_OPTIONS)

lint: .venv/test.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy

# The site, in build/site. GALLERY=0 lists the examples without running them.
GALLERY ?= 1
docs: .venv/docs.stamp
	$(BIN)/sphinx-build -q --fail-on-warning -D plot_gallery=$(GALLERY) docs build/site

# One benchmark of benchmarks/, such as: make benchmark NAME=social
NAME ?= core
benchmark: .venv/benchmark.stamp .venv-rectools/stamp
	$(BIN)/python -m benchmarks.$(NAME)

check-installs:
	PYTHON=$(PYTHON) TORCH=$(TORCH) .ci/installs

check-lowest:
	PYTHON=$(PYTHON) TORCH=$(TORCH) .ci/lowest $(PYTEST_OPTIONS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/core.stamp: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e .
	@touch $@

.venv/test.stamp: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q $(TORCH)
	$(BIN)/pip install -q -e ".[neural,distributed,serve,test,lint]"
	@touch $@

.venv/docs.stamp .venv/benchmark.stamp: .venv/%.stamp: .venv/test.stamp
	$(BIN)/pip install -q -e ".[$*]"
	@touch $@

# rectools pins an older NumPy, and a fork that also imports as implicit.
.venv-rectools/stamp:
	$(PYTHON) -m venv .venv-rectools
	.venv-rectools/bin/pip install -q $(TORCH) "rectools[torch]"
	@touch $@
