PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: install demo test bench pictures

install: .venv/installed

# pip would compile on one core. Some packages hold templates that do not compile, which pip ignores too.
.venv/installed: pyproject.toml .python-version
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --no-compile --editable ".[fal,ray,decord,dev]"
	$(BIN)/python -W ignore -m compileall -qq -j 0 -x "/tests?/" .venv/lib || true
	touch $@

demo: install
	$(BIN)/kit run params/demo.yaml

# The notebooks open the demo's results, so a part of it runs before them.
# Two test processes fill two cores, where more threads would only spin.
test: export OMP_NUM_THREADS = 1
test: install
	$(BIN)/python -m compileall -q kit
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --num-workers 2
	$(BIN)/pytest --numprocesses 2 --dist worksteal --durations 10
	$(BIN)/kit run params/demo.yaml --limit 2 --model control/oracle --model control/shortcut
	$(BIN)/pytest --numprocesses 2 --dist loadscope --nbval-lax --nbval-current-env notebooks

bench: install
	$(BIN)/pip install --quiet torchcodec
	$(BIN)/python -m tests.benchmarks $(ONLY)

pictures: demo
	$(BIN)/python -m tests.pictures
