"""A real, headless Chromium."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.needs import require


@contextmanager
def browser_page(**context_options):
    """A page whose script errors fail the test."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    require(chromium, "chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=["--disable-gpu", "--disable-quic"]
        )
        page = browser.new_context(
            **{"viewport": {"width": 1280, "height": 900}, **context_options}
        ).new_page()
        errors = []
        page.on("pageerror", errors.append)
        yield page
        browser.close()
    assert not errors
