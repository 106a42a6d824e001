PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
BIN := .venv/bin
# Named for the version, so that a change of .python-version recreates the environment.
ENVIRONMENT := .venv/python-$(PYTHON_VERSION)
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
# An editable install leaves our own modules uncompiled.
COMPILE := $(BIN)/python -m compileall -q app models scrapers

.PHONY: run demo test lint bench docs constraints

run: .venv/installed
	$(BIN)/netcord serve $(ARGS)

demo: .venv/installed
	$(BIN)/netcord serve --demo $(ARGS)

# Many tests wait on servers, so four workers also suit two cores.
test: .venv/installed-dev
	$(BIN)/pytest -n 4 --dist loadfile $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

docs: .venv/installed-dev
	$(BIN)/python -m docs.generate

# Needs uv. Run it after changing a version in pyproject.toml.
constraints:
	uv pip compile --quiet --upgrade --universal --python-version $(PYTHON_VERSION) --all-extras --no-header \
		--no-annotate --output-file constraints.txt pyproject.toml

$(ENVIRONMENT):
	@if $(PYTHON) -c '' 2>/dev/null; then $(PYTHON) -m venv --clear .venv; \
	elif command -v uv >/dev/null; then uv venv --quiet --clear --seed --python $(PYTHON_VERSION) .venv; \
	else echo "Netcord needs Python $(PYTHON_VERSION): install python$(PYTHON_VERSION), or uv (https://docs.astral.sh/uv/), which downloads it" >&2; exit 1; fi
	@touch $@

.venv/installed: pyproject.toml constraints.txt $(ENVIRONMENT)
	@echo "Installing into .venv, which takes a minute the first time"
	$(INSTALL) -e .
	$(COMPILE)
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt $(ENVIRONMENT)
	$(INSTALL) -e '.[dev]'
	$(COMPILE)
	@touch $@ .venv/installed
