PYTHON ?= python3
CONDA ?= $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))

# With a conda tool the environment has R as well; without one it is a plain venv.
ENV := $(if $(CONDA),.conda,.venv)
RUN := PATH="$(CURDIR)/$(ENV)/bin:$$PATH"
# Idle threads of BLAS and OpenMP would spin on the cores that other test workers need.
SHARED_CORES := OPENBLAS_THREAD_TIMEOUT=4 OMP_WAIT_POLICY=passive

.PHONY: demo test benchmarks studies vignettes site

demo: .venv/.compiled
	.venv/bin/python examples/demo.py

test: $(ENV)/.test
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(RUN) $(SHARED_CORES) pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder \
		$(if $(CONDA),,-m "not r")
	$(if $(CONDA),,@echo "R's tests were left out: they need micromamba, mamba or conda on the PATH.")

benchmarks studies: $(ENV)/.peers
	$(RUN) STUDIES_DATA="$(DATA)" python -m validation $@ $(ONLY)

# DATA is the folder of UCI files, if not ../shared/data. `conda run` sets the variables that Quarto needs.
REPORTS := $(patsubst %.qmd,%.md,$(wildcard vignettes/*.qmd))
ACTIVATED = "$(or $(CONDA),$(error The reports need micromamba, mamba or conda on the PATH))" \
	run --prefix "$(abspath $(ENV))" env PYTHONPATH="$(CURDIR)" STUDIES_DATA="$(DATA)"
.PHONY: $(REPORTS)

vignettes: $(REPORTS)

site: $(ENV)/.test
	$(ACTIVATED) python -m docs.build_site

$(REPORTS): %.md: %.qmd $(ENV)/.peers
	$(ACTIVATED) VIGNETTES_SIZE=full QUARTO_PYTHON="$(abspath $(ENV))/bin/python" \
		QUARTO_R="$(abspath $(ENV))/bin" quarto render $<

$(ENV)/.peers: $(ENV)/.test
	$(RUN) python -m pip install --quiet --editable ".[benchmark]"
	# statsforecast would hold pandas back to an older release, though it runs with this one.
	$(RUN) python -m pip install --quiet --no-deps statsforecast coreforecast utilsforecast fugue triad adagio six
	touch $@

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --editable .
	touch $@

.venv/.compiled: .venv/.installed
	.venv/bin/python -m confsets.precompile
	touch $@

.venv/.test: .venv/.installed
	.venv/bin/python -m pip install --quiet --editable ".[test]"
	touch $@

.conda/.test: environment.yml pyproject.toml
	rm -rf .conda
	"$(CONDA)" env create --quiet --yes --prefix "$(CURDIR)/.conda" --file environment.yml
	.conda/bin/python -m pip install --quiet --editable ".[test]"
	touch $@
