import pytest


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request):
    from browsers import launch
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield launch(playwright, request.param)
