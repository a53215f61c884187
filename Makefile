PYTHON ?= python3
# Each command that a test starts would otherwise compile the whole package again.
unexport PYTHONDONTWRITEBYTECODE
BIN := .venv/bin
INSTALLED := .venv/installed
GL_PACKAGES := libegl1 libegl-mesa0 libgl1 libgl1-mesa-dri
FIND_GL := $(BIN)/python -P -c 'from robot_rl.envs.sim.gl import choose_gl_backend as find; find()'
OWN_TARGETS := $(addprefix --ignore tests/,browser franka lerobot_arms ros)
FRANKA_INSTALLED := .venv/franka-installed
LEROBOT_INSTALLED := .venv-lerobot/installed
ROS_INSTALLED := .venv-ros/installed
ROS_ENVIRONMENT := tests/ros/environment
# With the folders, so that removing a definition counts as a change.
ROS_SOURCES := $(addprefix $(ROS_ENVIRONMENT)/,requirements.txt build.py) \
	$(shell find $(ROS_ENVIRONMENT)/interfaces)
FIND_HEADERS := $(BIN)/python -c 'import os, sysconfig; os.stat(sysconfig.get_path("include") + "/Python.h")'
CAN_ISOLATE := PATH=$$PATH:/usr/sbin unshare -rnm sh -c \
	'mount -t tmpfs none /tmp && unshare -n true && ip link add type veth && tc qdisc add dev lo root tbf rate 1mbit burst 8000 latency 1s'
apt_install = sudo=$$([ "$$(id -u)" = 0 ] || echo sudo); \
	$$sudo apt-get update -qq; $$sudo apt-get install -qq -y -o DPkg::Lock::Timeout=600 --no-install-recommends $(1)

.PHONY: demo test test-browser test-faults test-franka test-lerobot test-ros test-slow lint
.PHONY: install install-browser install-lerobot install-ros

demo: install
	$(BIN)/robot-rl demo $(ARGS)

test: install
	@if command -v apt-get >/dev/null && ! $(BIN)/python -c 'import pyrealsense2' 2>/dev/null; then \
		echo "The RealSense SDK does not load here. Installing libusb-1.0-0."; \
		$(call apt_install,libusb-1.0-0); \
	fi
	$(BIN)/pytest -n 2 --dist worksteal $(OWN_TARGETS) -m 'not slow' --durations=10 $(ARGS)

test-slow: install
	$(BIN)/pytest -n 2 --dist worksteal $(OWN_TARGETS) -m slow $(ARGS)

test-browser: install install-browser
	$(BIN)/pytest -n 2 --dist loadfile tests/browser $(ARGS)

test-faults: install
	@if command -v apt-get >/dev/null && ! dpkg -s iproute2 libfaketime >/dev/null 2>&1; then \
		echo "Installing iproute2 and libfaketime."; \
		$(call apt_install,iproute2 libfaketime); \
	fi
	$(BIN)/python benchmarks/fuzz.py --cases 1000
	@if $(CAN_ISOLATE); then stage=apart; else \
		stage=train; echo "No private network or disk can be made here. Their faults are left out."; \
	fi; $(BIN)/python benchmarks/faults $$stage --faults 5 --seed 1

# The pretrained weights are fetched first, because the tests have no network.
test-ros: install install-ros
	@$(BIN)/python -P -c 'from robot_rl.vision.pretrained import load_pretrained; load_pretrained(None)'
	ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST ROS_PYTHON_CHECK_FIELDS=1 \
		$(BIN)/python $(ROS_ENVIRONMENT)/isolate.py \
		.venv-ros/bin/python -m pytest -n 2 --dist worksteal tests/ros $(ARGS)

# franky-sim listens on every address, so it gets a network of its own.
test-franka: install $(FRANKA_INSTALLED)
	$(BIN)/python $(ROS_ENVIRONMENT)/isolate.py $(BIN)/pytest tests/franka $(ARGS)

test-lerobot: install install-lerobot
	.venv-lerobot/bin/python -m pytest -n 2 --dist worksteal tests/lerobot_arms $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The simulator renders through OpenGL. Without apt, robot-rl itself says what is missing.
install: $(INSTALLED)
	@if command -v apt-get >/dev/null && ! $(FIND_GL) 2>/dev/null; then \
		echo "No OpenGL library works here. Installing $(GL_PACKAGES)."; \
		$(call apt_install,$(GL_PACKAGES)); \
	fi

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("robot-rl needs Python 3.11 or later. Name one, as in: make demo PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --disable-pip-version-check -c constraints.txt -e '.[dev]'
	@touch $@

install-browser:
	@if command -v apt-get >/dev/null && ! command -v chromium >/dev/null; then \
		echo "There is no Chromium here. Installing it."; \
		$(call apt_install,chromium fonts-dejavu-core); \
	fi

$(FRANKA_INSTALLED): | $(INSTALLED)
	$(BIN)/pip install --disable-pip-version-check -c constraints.txt franky-control==2.0.0 franky-sim==1.0.4
	@touch $@

install-lerobot: $(LEROBOT_INSTALLED)

# LeRobot needs Python 3.12. conda-forge's PyTorch spares the download of CUDA.
$(LEROBOT_INSTALLED): pyproject.toml
	if command -v micromamba >/dev/null; then \
		micromamba create -q -y -p $(CURDIR)/.venv-lerobot -c conda-forge python=3.12 pip pytorch-cpu=2.13 'torchvision<0.30'; \
	else PYENV_VERSION=3.12 python3.12 -m venv .venv-lerobot; fi
	.venv-lerobot/bin/python -m pip install --disable-pip-version-check -e '.[lerobot-arms]' lerobot==0.7.1 hypothesis pytest pytest-xdist
	@touch $@

install-ros: $(ROS_INSTALLED)

# It uses .venv in place, so an update of .venv needs no rebuild.
$(ROS_INSTALLED): $(ROS_SOURCES) | $(INSTALLED)
	@if command -v apt-get >/dev/null && ! command -v c++ >/dev/null; then \
		echo "There is no C++ compiler here. Installing g++."; \
		$(call apt_install,g++); \
	fi
	@command -v c++ >/dev/null || { echo "The ROS tests need a C++ compiler, such as g++."; exit 1; }
	@$(FIND_HEADERS) 2>/dev/null || { echo "The ROS tests need Python's headers, as in python3-dev."; exit 1; }
	$(BIN)/python $(ROS_ENVIRONMENT)/build.py
	@touch $@
