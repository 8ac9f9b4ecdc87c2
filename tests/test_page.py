"""The page, in the Chromium that is on the PATH."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from serving import serving

from inference import Translator

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture(scope="module")
def bundled():
    return Translator("pretrained", device="cpu")


def test_by_mouse_and_by_keyboard(browser, bundled):
    with serving(bundled) as url, browser.new_page() as page:
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        page.goto(url)
        page.get_by_label("Text").press_sequentially("Ein Hund rennt.")
        expect(page.locator("#translation")).to_have_text("A dog is running.")
        expect(page.locator("#alternatives li")).to_have_count(3)
        page.keyboard.press("Tab")
        page.keyboard.press("ArrowRight")
        expect(page.locator(".lit")).to_have_text(["Hund", "dog"])
        page.locator("#translation").get_by_text("running").hover()
        expect(page.locator(".lit")).to_have_text(["rennt", "running"])
        page.get_by_label("Text").fill("")
        expect(page.locator("#translation")).to_be_empty()
        assert all(address.startswith(url) for address in asked)


def test_on_a_phone_with_a_key_a_limit_and_markup(browser, bundled):
    phone = {"viewport": {"width": 320, "height": 600}, "has_touch": True, "is_mobile": True}
    markup = f"<img src=x onerror=alert({'1' * 60})>"
    with (
        serving(bundled, api_key="k", max_characters=150) as url,
        browser.new_page(**phone) as page,
    ):
        page.goto(url)
        page.get_by_label("Text").fill(f"Ein Hund rennt.\n{markup}")
        expect(page.get_by_role("alert")).to_have_text("Invalid API key")
        page.get_by_label("API key").fill("k")
        expect(page.locator("#translation")).to_have_text(f"A dog is running.\n{markup}")
        page.locator("#translation").get_by_text("dog").tap()
        expect(page.locator(".lit")).to_have_text(["Hund", "dog"])
        assert page.locator("img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 320
        page.get_by_label("Text").fill("a" * 151)
        expect(page.get_by_role("alert")).to_contain_text("the limit is 150")
