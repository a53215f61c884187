import contextlib
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from builders import DEADLINE_S
from visitor import Visitor

expect.set_options(timeout=DEADLINE_S * 1e3)
_OFFLINE = [
    "--disable-quic",
    "--disable-gpu",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture(scope="session")
def browser():
    path = shutil.which("chromium")
    assert path, "These tests need Chromium. Run them with `make test-browser`."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_OFFLINE)


@pytest.fixture
def visitor(browser, tmp_path):
    with contextlib.closing(Visitor(browser, tmp_path)) as visitor:
        yield visitor
    assert visitor.page_errors == []
