# Each target first builds .venv from the lock file, if it is missing or out of date.
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
# For the tests against transformers. It is not locked, so that pip may take a build for the CPU.
TORCH := torch==2.13.0

.PHONY: install demo test loader test-slow bench bench-quick bench-published bench-scale bench-europarl bench-gateway bench-gpu replay real-text escolano mullov objectives rates lint api lock

install: $(READY)

$(READY): pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --requirement requirements.lock
	$(BIN)/python -m pip install --quiet $(TORCH)
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	touch $@

demo: $(READY)
	$(BIN)/tfnmt demo

test: $(READY)
	$(BIN)/pytest --numprocesses 2 --dist loadfile

# The libraries that TF Serving 2.20 is built on. With them, `make test` also tests its loader.
loader: build/loader/.ready

build/loader/.ready: | $(READY)
	$(BIN)/python -m pip install --quiet --no-deps --upgrade --target $(@D) \
		tensorflow-cpu==2.20.0 tensorflow-text==2.20.1
	touch $@

# Real trainings and installations: one to two hours on two cores.
test-slow: $(READY)
	$(BIN)/pytest -m slow

# The peers need Python 3.11, on x86-64 Linux.
PEERS := $(foreach peer,opennmt marian,build/bench/$(peer)/.ready)

build/bench/%/.ready: benchmarks/requirements/%.txt
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/python -m pip install --quiet --requirement $<
	touch $@

bench: $(READY) $(PEERS)
	$(BIN)/python -m benchmarks.peers $(PARTS)

bench-quick: $(READY) build/bench/opennmt/.ready
	@$(BIN)/python -m benchmarks.quick

bench-published: $(READY)
	$(BIN)/python -m benchmarks.published $(PARTS)

bench-scale: $(READY)
	$(BIN)/python -m benchmarks.scale $(PARTS)

bench-europarl: $(READY) build/bench/opennmt/.ready
	$(BIN)/python -m benchmarks.europarl $(PARTS)

RUN ?= runs/multi30k

bench-gateway: $(READY)
	$(BIN)/python -m benchmarks.gateway $(RUN)

SIZE ?= tiny

bench-gpu: $(READY)
	$(BIN)/python -m benchmarks.gpu $(RUN) $(SIZE)

# Then, on a machine with JAX and PyTorch: python -m benchmarks.replay.play
replay: $(READY)
	$(BIN)/python -m benchmarks.replay.record

real-text: $(READY)
	$(BIN)/python -m experiments.real_text $(RUN)

escolano: $(READY)
	$(BIN)/python -m experiments.escolano $(SYSTEMS)

mullov: $(READY)
	TFNMT_DATA=data $(BIN)/python -m experiments.mullov $(SYSTEMS)

objectives: $(READY)
	$(BIN)/python -m experiments.objectives

rates: $(READY)
	$(BIN)/python -m experiments.rates

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

api: $(READY)
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env docs/api build/api

# Needs uv.
lock:
	uv pip compile pyproject.toml --group dev --extra ctranslate2 --extra grpc --extra parquet \
		--extra report --extra serve --universal --python-version 3.11 \
		--no-annotate --custom-compile-command "make lock" --quiet --output-file requirements.lock
