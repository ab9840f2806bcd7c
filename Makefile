PYTHON ?= python3
BIN := .venv/bin
# The release that the tests are run with. The exact version lets pip take a local build.
TORCH := torch==2.13.0
PYTEST_OPTIONS := -q --numprocesses=auto --dist=worksteal

# Compiling every installed file takes half of an install. Python compiles those that it imports,
# and must be allowed to keep them.
INSTALL := install -q --no-compile
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo install test lint docs benchmark check-installs check-lowest

demo: .venv/core.stamp
	$(BIN)/skcross compare --html report.html

install: .venv/dev.stamp

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest $(PYTEST_OPTIONS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy

# The site, in build/site. GALLERY=0 lists the examples without running them.
GALLERY ?= 1
docs: install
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
	$(BIN)/pip $(INSTALL) -e .
	@touch $@

.venv/dev.stamp: pyproject.toml | $(BIN)/python
	$(BIN)/pip $(INSTALL) $(TORCH) -e ".[neural,distributed,serve,test,lint,docs]"
	@touch $@

.venv/benchmark.stamp: .venv/dev.stamp
	$(BIN)/pip $(INSTALL) -e ".[benchmark]"
	@touch $@

# rectools pins an older NumPy, and a fork that also imports as implicit.
.venv-rectools/stamp:
	$(PYTHON) -m venv .venv-rectools
	.venv-rectools/bin/pip $(INSTALL) $(TORCH) "rectools[torch,catboost]"
	@touch $@
