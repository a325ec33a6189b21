PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test test-slow test-gpu lint docs notebooks benchmarks

demo: .venv/installed
	$(BIN)/ntk-spectra eigenvalues --depth 4 --dim 5 --max-degree 8
	$(BIN)/ntk-spectra reproduce demo --out results/demo-$$(date +%Y%m%d-%H%M%S)

# Two workers with one BLAS thread each, so that they do not compete for two cores.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal

test: .venv/installed-test
	$(PYTEST) -m "not slow"

test-slow: .venv/installed-test
	$(PYTEST) -m slow

test-gpu: .venv/installed-test
	$(PYTEST) --gpu tests/gpu tests/network/test_gram_card.py

lint: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed-docs
	rm -rf build/site
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs/site . build/site
	@echo "Open build/site/index.html"

# As root, Jupyter needs JUPYTER_OPTIONS=--allow-root.
notebooks: .venv/installed-notebooks
	$(BIN)/jupyter lab $(JUPYTER_OPTIONS) notebooks

# gpfy's declared dependencies include large packages that the timed function does not use.
# That function also runs on a newer Python than gpfy declares.
benchmarks: .venv/installed-benchmarks
	$(INSTALL) --no-deps --ignore-requires-python gpfy==0.7.0
	$(BIN)/python benchmarks/eigenvalues.py
	$(BIN)/python benchmarks/training.py
	$(BIN)/python benchmarks/modules.py
	$(BIN)/python benchmarks/studies.py
	$(BIN)/python benchmarks/data_curves.py
	$(BIN)/python benchmarks/scaling.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/installed-%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable ".[$*]"
	touch $@
