"""A page in the system's headless Chromium."""

import contextlib

from playwright.sync_api import sync_playwright

from tests.support.programs import need


@contextlib.contextmanager
def browser_page(width=1280, height=900, **options):
    chromium = need("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=["--disable-gpu", "--disable-quic"]
        )
        try:
            yield browser.new_context(viewport={"width": width, "height": height}, **options).new_page()
        finally:
            browser.close()
