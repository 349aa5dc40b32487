PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

.PHONY: run test lint setup

run: setup
	"$(BIN)/dvc" repro

test: setup
	"$(BIN)/pytest"

lint: setup
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

setup: .venv/installed

.venv/installed: pyproject.toml requirements.txt requirements-dev.txt
	$(PYTHON) -m venv .venv
	"$(BIN)/python" -m pip install --quiet -r requirements.txt -r requirements-dev.txt -e .
	touch $@
