PYTHON ?= python3
BIN := .venv/bin

# Libraries are compiled as they are first imported, which is quicker than compiling them all at install.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint pytest docs

demo: .venv/.local
	$(BIN)/comity run quickstart

test:
	$(MAKE) --no-print-directory -j 2 lint pytest

lint: .venv/.all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(BIN)/mkdocs build --strict --quiet

# The tests are first collected in one process, so that the workers do not all compile the same libraries.
# Many tests wait on a server or a subprocess, so it takes four workers to keep two cores busy.
pytest: .venv/.all .tools/.ready
	-$(BIN)/pytest --collect-only > /dev/null
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 4 --dist loadfile --no-loadscope-reorder --durations 5

docs: .venv/.all
	$(BIN)/mkdocs serve

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.local: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[local]"
	touch $@

.venv/.all: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile -c constraints.txt -e ".[local,vllm,ray,a2a,axelrod,dev]"
	touch $@

.tools/.ready: .ci/install-tools
	bash .ci/install-tools
	touch $@
