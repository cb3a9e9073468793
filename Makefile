PYTHON ?= python3
BIN := .venv/bin
export ORT_DISABLE_TELEMETRY := 1
# The tests' matrices are small, and BLAS threads only slow them.
test test-devices: export OMP_NUM_THREADS := 1

.PHONY: demo test test-install test-devices lint bench

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

demo: .venv/ready
	$(BIN)/elmedge demo

test: .venv/ready
	$(BIN)/pytest -q -n auto --dist loadfile

test-install: .venv/ready
	$(BIN)/pytest -q -rs -m install -n auto tests/test_install.py

test-devices: .venv/ready
	for script in tests/devices/setup_*.sh; do bash $$script || exit 1; done
	$(BIN)/pytest -q -m devices -n auto --dist loadfile

# make bench BENCH="accuracy DATASETS". The peers get an environment of their own.
.venv-bench/ready: pyproject.toml
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install --quiet --editable '.[bench]'
	touch $@

bench: .venv-bench/ready
	.venv-bench/bin/python -m benchmarks.$(or $(BENCH),updates)

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
