PYTHON ?= python3
READY = .venv/.ready
LOWEST ?= .venv/lowest

.PHONY: demo test lint install lowest

demo: $(READY)
	.venv/bin/neurocause demo

test: $(READY)
	.venv/bin/python -m compileall -q src  # or each process that a test starts may compile it again
	.venv/bin/pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

lint: $(READY)
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

install: $(READY)

# The tests, with each dependency at its lower bound. LOWEST may name an environment that already has a CPU's torch.
# One test is left out: the server that it starts needs a newer openai than neurocause does.
lowest:
	test -x $(LOWEST)/bin/python || $(PYTHON) -m venv $(LOWEST)
	sed -n 's/^ *"\([a-z0-9-]*\)>=\([0-9.]*\).*/\1==\2/p' pyproject.toml > $(LOWEST)/pins.txt
	$(LOWEST)/bin/python -m pip install --quiet --constraint $(LOWEST)/pins.txt --editable ".[llm,cluster,dev]"
	$(LOWEST)/bin/python -m pytest -k "not behind_a_real_server" $(TESTS)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --constraint constraints.txt --editable ".[llm,cluster,dev]"
	touch $@
