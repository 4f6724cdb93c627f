import contextlib

import pytest

from tests.real_os import images


@pytest.fixture(scope="session")
def image():
    return images.build()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed and (store := item.funcargs.get("store")):
        with contextlib.suppress(OSError):
            report.sections.append(("the service's log", store.log()))
    return report
