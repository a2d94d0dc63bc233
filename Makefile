PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test test-slow lint benchmarks calibration constraints

demo: .venv/installed
	$(BIN)/netexp demo

test: .venv/dev-installed
	$(BIN)/pytest --quiet --numprocesses 2 --dist loadfile

test-slow: .venv/dev-installed
	$(BIN)/pytest --quiet -m slow

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: .venv/bench-installed
	for script in benchmarks/speed_*.py; do $(BIN)/python $$script || exit 1; done

calibration: .venv/dev-installed
	for script in benchmarks/calibrate_*.py; do $(BIN)/python $$script || exit 1; done

# Pins what is installed now, by name and version only.
constraints: .venv/dev-installed
	$(BIN)/pip list --format freeze --exclude-editable --exclude pip --exclude setuptools > constraints.txt

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/dev-installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[dev]'
	touch $@

.venv/bench-installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[dev,bench]'
	touch $@
