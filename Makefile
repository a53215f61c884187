PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
GL_PACKAGES := libegl1 libegl-mesa0 libgl1 libgl1-mesa-dri
FIND_GL := $(BIN)/python -P -c 'from robot_rl.envs.gl import choose_gl_backend as find; find()'

.PHONY: demo test lint install

demo: install
	$(BIN)/robot-rl demo $(ARGS)

test: install
	$(BIN)/pytest -n 2 --dist worksteal $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The twin renders through OpenGL. Without apt, robot-rl itself says what is missing.
install: $(INSTALLED)
	@if command -v apt-get >/dev/null && ! $(FIND_GL) 2>/dev/null; then \
		echo "No OpenGL library works here. Installing $(GL_PACKAGES)."; \
		sudo=$$([ "$$(id -u)" = 0 ] || echo sudo); \
		$$sudo apt-get update -qq; \
		$$sudo apt-get install -qq -y --no-install-recommends $(GL_PACKAGES); \
	fi

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("robot-rl needs Python 3.11 or later. Name one, as in: make demo PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --disable-pip-version-check -c constraints.txt -e '.[dev]'
	@touch $@
