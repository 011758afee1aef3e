# `make test` builds its own environments under .envs/ and runs every check.

ENVS := $(CURDIR)/.envs
PYTHON_VERSION := $(shell cat .python-version)
CONDA := $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))
UV := $(ENVS)/tools/bin/uv
# rpy2 and the libpython that reticulate embeds have no build for the latest Python, so the main
# environment uses .python-version, and a second one runs the Python tests on the latest.
LATEST_PYTHON_VERSION := 3.15
MAIN := $(ENVS)/main/bin
LATEST := $(ENVS)/latest/bin

R_PACKAGES := python=$(PYTHON_VERSION) libpython rpy2 r-base r-broom r-energy r-knitr r-lintr r-matrix \
	r-randomforest r-ranger r-remotes r-reticulate r-rmarkdown r-roxygen2 r-testthat r-tibble \
	r-bit64 r-data.table r-haven r-mass r-mgcv r-nlme r-survival r-vegan pandoc qpdf

export PATH := $(MAIN):$(ENVS)/r/bin:$(PATH)
export RETICULATE_PYTHON := $(MAIN)/python
export R_LIBS := $(ENVS)/r-library
export LC_ALL := C.UTF-8

.PHONY: test lint test-python test-latest test-r r-package docs vignettes check-vignettes shell

# Two checks run at a time, each with one BLAS thread.
MAKEFLAGS += --jobs=2
test: export OPENBLAS_NUM_THREADS := 1

ifneq ($(CONDA),)
test: test-python test-latest lint check-vignettes docs test-r

$(ENVS)/r/ready: Makefile .python-version
	rm -rf $(@D)
	$(CONDA) create -y -q -p $(@D) --override-channels -c conda-forge $(R_PACKAGES)
	touch $@

# The virtual environment sits on conda's Python, to see its rpy2.
BASE := --python $(ENVS)/r/bin/python --system-site-packages
$(MAIN)/ready: $(ENVS)/r/ready
test-python vignettes check-vignettes shell: r-package
else
test: test-python test-latest lint check-vignettes docs
	@echo "R was left out. To test it too, install micromamba, mamba or conda and run this again."
	@test "$(CI)" != true

BASE := --python $(PYTHON_VERSION)
endif

$(UV):
	python3 -m venv $(ENVS)/tools
	$(ENVS)/tools/bin/pip install -q uv

$(MAIN)/ready: pyproject.toml $(UV)
	$(UV) venv -q --clear $(BASE) $(ENVS)/main
	$(UV) pip install -q --compile-bytecode --python $(MAIN)/python -e ".[plot]" \
		--group test --group integrations --group lint --group docs
	touch $@

$(LATEST)/ready: pyproject.toml $(UV)
	$(UV) venv -q --clear --python $(LATEST_PYTHON_VERSION) $(ENVS)/latest
	$(UV) pip install -q --compile-bytecode --python $(LATEST)/python -e ".[plot]" --group test
	touch $@

lint: $(MAIN)/ready
	ruff check
	ruff format --check
	mypy
	lint-imports --no-cache

test-python: $(MAIN)/ready
	pytest

# R, calibration, the manual's printed numbers and three slow checks of whole processes are run
# in the main environment only.
test-latest: $(LATEST)/ready
	NUMBA_CACHE_DIR=$(ENVS)/latest/numba $(LATEST)/pytest -q \
		-m "not r and not manual and not integrations and not slow" \
		--ignore tests/test_calibration.py -k "not (out_of_bounds or writable_cache or lost_worker)"

r-package: $(MAIN)/ready
	mkdir -p $(R_LIBS)
	R CMD INSTALL --no-docs r-wrapper

test-r: r-package
	Rscript .ci/check.R

vignettes: $(MAIN)/ready
	python vignettes/build.py

check-vignettes: $(MAIN)/ready
	python vignettes/build.py --check

docs: $(MAIN)/ready
	sphinx-build -q -W --keep-going -c docs . build/site

# A shell with everything on its PATH, for the benchmarks.
shell: $(MAIN)/ready
	$${SHELL:-sh}
