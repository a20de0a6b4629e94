PYTHON ?= python3
BIN := .venv/bin
EXTRAS := dask,pandas,sklearn,sympy,xarray,zarr
CORE := Cargo.toml Cargo.lock pyproject.toml $(shell find src -name '*.rs')

.PHONY: demo test check bench

demo: .venv/.core
	$(BIN)/thalweg descend "x^4 - 5*x^3 - 3*x^2 + 20*x - 2" \
		--start -2:5:1024 --step 0.001:0.08:1024 --max-iterations 2000 --plot basins.png

test: check
	$(BIN)/pytest

check: .venv/.test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest thalweg._core
	cargo fmt --check
	PYO3_PYTHON=$(abspath $(BIN))/python cargo clippy --locked -- -D warnings

bench: .venv/.bench
	$(BIN)/pytest benches --benchmark-quiet

# Dependency groups need a recent pip.
.venv/.made:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet "pip>=25.1" "maturin>=1.9.4,<2"
	touch $@

.venv/.core: .venv/.made $(CORE)
	VIRTUAL_ENV=$(abspath .venv) $(BIN)/maturin develop --release --locked
	touch $@

.venv/.test: .venv/.core
	VIRTUAL_ENV=$(abspath .venv) $(BIN)/maturin develop --release --locked --extras $(EXTRAS)
	$(BIN)/pip install --quiet --group test
	touch $@

.venv/.bench: .venv/.test
	$(BIN)/pip install --quiet --group bench
	touch $@
