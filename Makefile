PYTHON ?= python$(file < .python-version)
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo test test-service test-release test-lerobot lint data wan-mini constraints

demo: $(INSTALLED)
	$(BIN)/worldeval demo

test: $(INSTALLED)
	$(BIN)/pytest --ignore tests/test_lerobot.py --ignore tests/service --ignore tests/release

# Nights, on real Prefect, MLflow and Ray servers and in a browser.
test-service: $(INSTALLED)
	$(BIN)/pytest tests/service

# Kills, damage and other faults, the store's keys, and the wheel.
test-release: $(INSTALLED)
	$(BIN)/pytest tests/release

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The testbed's scripted episodes, with the hash that data.dvc records.
data: $(INSTALLED)
	test -d data || $(BIN)/python -m worldeval.testbed.record data
	$(BIN)/dvc commit --quiet data.dvc < /dev/null

# Trains the small world model again, and replaces the one that ships.
wan-mini: $(INSTALLED)
	test -d pretraining/data || $(BIN)/python -m worldeval.testbed.record pretraining/data --pretraining
	$(BIN)/worldeval pretrain models/wan_mini.yaml
	rm -r models/wan_mini
	mv pretraining/wan_mini models/wan_mini

# The tests that run LeRobot's checkpoints, in an environment of LeRobot's own. It needs micromamba.
test-lerobot: $(INSTALLED) .venv-lerobot/installed
	$(BIN)/pytest tests/test_lerobot.py

.venv-lerobot/installed: Makefile
	test -d .venv-lerobot || micromamba create --yes --quiet --prefix ./.venv-lerobot --channel conda-forge python=3.12 uv
	.venv-lerobot/bin/uv pip install --quiet --python .venv-lerobot/bin/python 'lerobot[dataset,training,diffusion,pi,smolvla]==0.7.1'
	touch $@

# Pins what is installed. A build's local label, such as +cpu, is left off so that any build satisfies the pin.
constraints:
	$(BIN)/pip list --format freeze --exclude worldeval --exclude pip | sed 's/+.*//' > constraints.txt

$(INSTALLED): pyproject.toml constraints.txt .python-version
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev]'
	touch $@
