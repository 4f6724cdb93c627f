"""The installed gateway on Debian 13 for arm64, under QEMU. `make test-os` runs the files `check_*.py`."""
