PYTHON ?= python3
# Another interpreter gets its own environment: make test PYTHON=python3.13 uses .venv-python3.13.
VENV := $(patsubst %-python3,%,.venv-$(notdir $(PYTHON)))
BIN := $(VENV)/bin

.PHONY: demo test lint docs pictures bench

demo: $(VENV)/core
	$(BIN)/evenhand demo

test: $(VENV)/dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

lint: $(VENV)/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/dev
	$(BIN)/zensical build --strict --clean

# Draws the tutorial's pictures again, by running its pages. It needs EVENHAND_DATA.
pictures: $(VENV)/dev
	mkdir -p .cache
	CI=true $(BIN)/pytest tests/test_docs.py -k tutorial --basetemp .cache/pictures
	find .cache/pictures -name '*.svg' -o -name '*.png' | xargs -I FILE cp FILE docs/pictures

bench: $(VENV)/dev
	$(BIN)/python -m benchmarks $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# The demo takes only the core libraries, at their pinned versions, so that it starts sooner.
$(VENV)/core: pyproject.toml requirements-dev.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint requirements-dev.txt --editable .
	touch $@

$(VENV)/dev: pyproject.toml requirements-dev.txt | $(BIN)/python
	$(BIN)/pip install --quiet --requirement requirements-dev.txt --editable .
	touch $@ $(VENV)/core
