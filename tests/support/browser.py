"""The system's Chromium, and a page logged in to the stack."""

import shutil

import pytest

NAMES = ("chromium", "chromium-browser", "google-chrome")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    """Module by module: Playwright keeps an event loop running, which Django's test client refuses."""
    from playwright.sync_api import sync_playwright

    path = next(filter(None, map(shutil.which, NAMES)), None)
    if path is None:
        pytest.skip("Browser tests need Chromium or Chrome on PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture(scope="module")
def admin_cookies(browser, stack):
    with browser.new_context() as context:
        context.new_page().goto(stack.login_link())
        return context.storage_state()


@pytest.fixture
def page(browser, stack, admin_cookies):
    size = {"width": 1440, "height": 900}
    with browser.new_context(base_url=stack.url, storage_state=admin_cookies, viewport=size) as context:
        yield context.new_page()
