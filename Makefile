# Each target sets up what it needs, in .venv.

PYTHON ?= python3
VENV ?= .venv
export PATH := $(abspath $(VENV))/bin:$(PATH)
PIP := $(VENV)/bin/python -m pip install --quiet

FRONT_END := package-lock.json $(shell find widgets/src labextension/src -type f)

.PHONY: lab test test-frameworks lint images

lab: $(VENV)/.package
	$(VENV)/bin/jupyter lab example_notebooks/01_quickstart.ipynb $(ARGS)

test: $(VENV)/.tools
	$(VENV)/bin/pytest -n 2 --dist loadgroup $(ARGS)

test-frameworks: $(VENV)/.tools
	$(PIP) jax tensorflow-cpu
	$(VENV)/bin/pytest tests/training $(ARGS)

lint: $(VENV)/.tools
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports
	$(VENV)/bin/npm run lint

images: $(VENV)/.tools
	$(VENV)/bin/python -m tests.browser.make_images
	$(VENV)/bin/python docs/make_gallery.py

$(VENV)/bin/python:
	$(PYTHON) -m venv $(VENV)

# The package's build makes the bundles, with a Node.js of its own.
$(VENV)/.package: pyproject.toml $(FRONT_END) | $(VENV)/bin/python
	$(PIP) "pip>=25.1"
	$(PIP) --editable .
	touch $@

$(VENV)/.tools: $(VENV)/.package
	$(PIP) --group dev torch==2.13.0
	touch $@
