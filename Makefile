# Each target sets up what it needs, in .venv.

PYTHON ?= python3
VENV ?= .venv
SECONDS_EACH ?= 60
export PATH := $(abspath $(VENV))/bin:$(PATH)

# uv reads none of pip's settings, so those that say where packages are get passed on.
PIP_INDEX_URL ?= $(shell $(PYTHON) -m pip config get global.index-url 2>/dev/null)
INSTALL = $(VENV)/bin/uv pip install --quiet \
	$(addprefix --index-url=,$(PIP_INDEX_URL)) $(addprefix --find-links=,$(PIP_FIND_LINKS))
PACKAGE := --python $(VENV) --editable . --reinstall-package dali-lab
WEED := $(VENV)/seaweedfs/bin/weed
SOURCES := pyproject.toml package-lock.json $(shell find widgets/src labextension/src -type f)

.PHONY: lab test test-slow test-gpu test-wheel test-oldest fuzz bench seaweedfs
.PHONY: lint lint-python lint-types lint-web images

lab: $(VENV)/.package
	$(VENV)/bin/jupyter lab example_notebooks/01_quickstart.ipynb $(ARGS)

# The tests start hundreds of Pythons, which must not each compile the package.
test: $(VENV)/.tools
	$(VENV)/bin/python -m compileall -q dali_lab
	$(VENV)/bin/pytest -n 2 --dist loadgroup -m "not slow" $(ARGS)
	@test -x $(WEED) -o -n "$$DALI_LAB_WEED$$(command -v weed)" || \
		echo "The tests of S3 were skipped: SeaweedFS is missing. 'make seaweedfs' installs it."

# The S3 server of the tests.
seaweedfs: $(WEED)

$(WEED): | $(VENV)/bin/uv
	micromamba create --quiet --yes --prefix $(abspath $(VENV))/seaweedfs --channel conda-forge seaweedfs

test-slow: $(VENV)/.tools
	$(VENV)/bin/pytest -n 2 --dist loadgroup -m slow $(ARGS)

test-gpu: $(VENV)/.tools
	$(VENV)/bin/pytest -n 2 -m gpu $(ARGS)

# The wheel takes the bundles that are already built, and goes into an environment of its own. That
# has the newest version of each dependency, or for test-oldest the lowest that we allow.
test-wheel: RESOLUTION := highest
test-oldest: RESOLUTION := lowest-direct
test-oldest: EDITOR_TESTS := tests/browser/test_quickstart.py
test-wheel test-oldest: $(VENV)/.tools
	@set -e; work=$$(mktemp -d); trap 'rm -rf "$$work"' EXIT; \
	SKIP_JUPYTER_BUILDER=1 $(VENV)/bin/hatchling build --directory "$$work"; \
	$(VENV)/bin/uv venv --quiet --python $(VENV)/bin/python "$$work/venv"; \
	$(INSTALL) --python "$$work/venv" --resolution $(RESOLUTION) -r pyproject.toml "$$work"/*.whl; \
	env -u PYTHONDONTWRITEBYTECODE DALI_LAB_BUILT="$$work" \
		DALI_LAB_JUPYTER_PYTHON="$$work/venv/bin/python" \
		$(VENV)/bin/pytest tests/release/installed.py $(EDITOR_TESTS) $(ARGS)

fuzz: $(VENV)/.tools
	DALI_LAB_FUZZ_SECONDS=$(SECONDS_EACH) $(VENV)/bin/pytest tests/fuzz $(ARGS)

bench: $(VENV)/.tools
	$(if $(DATA),,$(error Name the folder of data sets: make bench DATA=folder))
	$(VENV)/bin/python -m benchmarks $(DATA) $(ARGS)

lint: lint-types lint-python lint-web

lint-types: $(VENV)/.tools
	$(VENV)/bin/mypy

lint-python: $(VENV)/.tools
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/lint-imports

lint-web: $(VENV)/.tools
	$(VENV)/bin/npm run lint

images: $(VENV)/.tools
	$(VENV)/bin/python -m tests.browser.make_images
	$(VENV)/bin/python docs/images/make_gallery.py

$(VENV)/bin/uv:
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet uv

# The package's build makes the bundles, with a Node.js of its own.
$(VENV)/.package: $(SOURCES) | $(VENV)/bin/uv
	@echo "Installing dali-lab in $(VENV)"
	@$(INSTALL) $(PACKAGE)
	touch $@

# In one go, so that the tools download while the bundles build. Ultralytics asks for
# opencv-python, which needs libGL and would overwrite the headless OpenCV of Albumentations.
$(VENV)/.tools: $(SOURCES) | $(VENV)/bin/uv
	@echo "Installing dali-lab and its tools in $(VENV)"
	@echo opencv-python | $(INSTALL) $(PACKAGE) --compile-bytecode --group dev --excludes -
	touch $@ $(VENV)/.package
