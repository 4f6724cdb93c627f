PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PACKAGES := caddy chromium curl default-jdk-headless gcc git libc6-dev mbpoll mosquitto nats-server nodejs openssl postgresql python3-dev python3-venv shellcheck strace systemd udev
OS_PACKAGES := cpio debian-archive-keyring e2fsprogs git kmod mmdebstrap mosquitto qemu-system-arm qemu-system-x86 qemu-user-static qemu-utils socat xz-utils

.PHONY: demo test test-quick test-os test-tls lint soak bench fuzz system-packages

demo: $(VENV)/.demo
	@$(BIN)/door-gateway demo

test: $(VENV)/.dev
	@$(MAKE) --no-print-directory system-packages || echo "Tests that need a missing package will be skipped."
	$(BIN)/pytest -n 5 --dist worksteal

# Too slow for CI. DEBIAN_MIRROR replaces the mirror that apt uses. The images are kept in ~/.cache/door-gateway.
test-os: $(VENV)/.dev
	@$(MAKE) --no-print-directory system-packages PACKAGES='$(OS_PACKAGES)'
	$(BIN)/python -m tests.real_os.images
	$(BIN)/pytest -v --timeout 1200 -o 'python_files=check_*.py' tests/real_os

# The rules, the drivers and the path to the lock, on virtual time. It needs no system package.
test-quick: $(VENV)/.dev
	$(BIN)/pytest -q -n 2 --dist worksteal tests/protocol tests/assistant/test_intent.py tests/simulation/test_seeds.py \
		$(addprefix tests/edge/,core config journal hardware doors commands entry) tests/cloud/test_credentials.py \
		-k 'not long_run'

# Python 3.13 checks certificates more strictly than 3.11. Without a python3.13, micromamba fetches one.
test-tls: $(VENV)/tls/.ready
	$(VENV)/tls/bin/pytest -q tests/common tests/edge/transports/test_mqtt.py tests/edge/doctor/test_broker.py \
		-k 'tls or certificate'

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

soak: $(VENV)/.dev
	$(BIN)/python -m tests.soak
	$(BIN)/python -m tests.cloud.simulation
	$(BIN)/python -m tests.assistant.dialogue_soak

bench: $(VENV)/.dev
	$(BIN)/python -m tests.benchmarks

fuzz: $(VENV)/.dev
	$(BIN)/pip install --quiet --constraint constraints.txt atheris
	$(BIN)/python -m tests.fuzz -max_total_time=120

# Debian's packages for the tests. Needs root, or sudo without a password.
system-packages:
	@missing=$$(for name in $(PACKAGES); do \
		dpkg-query -W -f '$${Status}' $$name 2>/dev/null | grep -q 'ok installed' || echo $$name; done); \
	[ -z "$$missing" ] && exit; \
	echo Installing $$missing; \
	[ "$$(id -u)" = 0 ] || sudo="sudo -n"; \
	$$sudo apt-get update -qq && \
	$$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $$missing

$(VENV)/tls/.ready: pyproject.toml constraints.txt
	rm -rf $(@D)
	if python3.13 --version 2>/dev/null; then python3.13 -m venv $(@D); \
	else micromamba create --yes --quiet --prefix $(abspath $(@D)) --channel conda-forge python=3.13 pip; fi
	$(@D)/bin/python -m pip install --quiet --constraint constraints.txt --editable . \
		hypothesis pyjwt pytest pytest-asyncio pytest-timeout
	@touch $@

$(VENV)/.demo $(VENV)/.dev: $(VENV)/.%: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[$*]'
	@touch $@
