# Every target builds .venv itself. uv provides Python 3.14; if uv is missing, it is installed in .uv.
UV := $(or $(shell command -v uv),.uv/bin/uv)
BIN := .venv/bin
INSTALL := $(UV) pip install --quiet --compile-bytecode --python $(BIN)/python
COMPILE := $(UV) pip compile --quiet --universal --no-header --no-annotate --group dev pyproject.toml

LAST_RELEASE := c7d379c

.PHONY: setup extras demo test test-extras lint check-wheel baseline bench bench-accuracy pins

setup: .venv/.installed
extras: .venv/.extras

demo: setup
	$(BIN)/sitekit demo --out out/demo

test: setup
	$(BIN)/pytest -n 2 --dist loadfile -m "not extras"

test-extras: extras
	$(BIN)/pytest -m extras

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check-wheel: setup
	UV=$(abspath $(UV)) .ci/check-wheel

baseline: out/baseline/.venv/.installed

bench: setup baseline
	$(BIN)/python -m benchmarks.speed
	$(BIN)/python -m benchmarks.rounds

bench-accuracy: setup baseline
	for name in madrid chang_gung error_limits published_scores similarity privacy; do $(BIN)/python -m benchmarks.$$name || exit; done

pins: | $(UV)
	$(COMPILE) --upgrade -o requirements.txt
	$(COMPILE) --upgrade --extra netcal --extra compare -c requirements.txt -o requirements-extras.txt

.uv/bin/uv:
	python3 -m venv .uv
	.uv/bin/pip install --quiet uv

.venv/.installed: pyproject.toml requirements.txt | $(UV)
	$(UV) venv --quiet --allow-existing .venv
	$(INSTALL) -r requirements.txt -e .
	touch $@

.venv/.extras: .venv/.installed requirements-extras.txt
	$(INSTALL) -r requirements-extras.txt
	touch $@

# The last release, which the benchmarks run beside this checkout.
out/baseline/.venv/.installed: | $(UV)
	mkdir -p out/baseline
	git archive $(LAST_RELEASE) | tar -x -C out/baseline
	$(MAKE) -C out/baseline setup UV=$(abspath $(UV))
