"""A page in the system's Chromium. `page = browser.page` gives a test module the fixture."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

ARGUMENTS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def opened():
    if not (chromium := shutil.which("chromium")):
        pytest.fail("The browser tests need `chromium` on PATH. On Debian: apt-get install chromium.", pytrace=False)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium, args=ARGUMENTS) as own:
        yield own.new_page(viewport={"width": 1280, "height": 800})


@pytest.fixture
def page():
    """Each test has its own browser, because Playwright's event loop would get in the way of later tests."""
    with opened() as own:
        yield own
