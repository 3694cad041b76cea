PYTHON ?= python3
READY = .venv/.ready

.PHONY: demo test lint install

demo: $(READY)
	.venv/bin/neurocause demo

test: $(READY)
	.venv/bin/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: $(READY)
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

install: $(READY)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --constraint constraints.txt --editable ".[llm,cluster,dev]"
	touch $@
