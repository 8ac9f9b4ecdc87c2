"""The Chromium and the Firefox that are on the PATH, for the tests of the page."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import Error, expect

INSECURE_HOST = "dolmetsch.test"  # the browsers take it for 127.0.0.1, but do not trust it
CHROMIUM_FLAGS = [
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    f"--host-resolver-rules=MAP {INSECURE_HOST} 127.0.0.1",
]
FIREFOX_PREFERENCES = {
    "network.dns.localDomains": INSECURE_HOST,
    "browser.sessionhistory.max_total_viewers": 0,  # Playwright cannot follow Back to a cached page
}
PROGRAMS = {"chromium": ["chromium", "chromium-browser"], "firefox": ["firefox-esr", "firefox"]}
PHONE = {"viewport": {"width": 320, "height": 600}, "has_touch": True, "is_mobile": True}

expect.set_options(timeout=30_000)


def launch(playwright, name):
    """Start a browser, or skip the test."""
    path = next(filter(None, map(shutil.which, PROGRAMS[name])), None)
    if not path:
        pytest.skip(f"needs {name}")
    if name == "chromium":
        return playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)
    # This channel drives an ordinary Firefox, by WebDriver BiDi.
    browser = playwright.firefox.launch(
        channel="moz-firefox",
        executable_path=path,
        firefox_user_prefs=FIREFOX_PREFERENCES,
    )
    try:
        browser.new_page().close()
    except Error as error:
        if "unknown command" not in error.message:
            raise
        pytest.skip("this Firefox is too old for this Playwright; see requirements-dev.txt")
    return browser


@contextmanager
def opened(browser, url, **device):
    """Give the page. It must raise no error, and load nothing from elsewhere."""
    if device.get("has_touch") and browser.browser_type.name == "firefox":
        pytest.skip("Playwright cannot tap in Firefox")
    with browser.new_page(**device) as page:
        errors, addresses = [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: addresses.append(request.url))
        page.goto(url)
        expect(page.locator("#count")).not_to_be_empty()  # the script has started
        yield page
        assert not errors and all(address.startswith(url) for address in addresses)


def center(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def press(locator, times=1):
    """Click or tap where an element is now. Its own click() would wait for it, and follow it."""
    page = locator.page
    has_touch = page.evaluate("navigator.maxTouchPoints > 0")
    locator.evaluate("node => node.scrollIntoView({block: 'nearest'})")
    place = center(locator)
    if not has_touch:
        page.mouse.click(*place, click_count=times)
        return
    for _ in range(times):
        page.touchscreen.tap(*place)


def clipboard(page):
    """Return what a user would paste into a text field."""
    page.evaluate("document.body.appendChild(document.createElement('textarea')).focus()")
    page.keyboard.press("ControlOrMeta+v")
    field = page.locator("body > textarea")
    expect(field).not_to_have_value("")
    text = field.input_value()
    field.evaluate("node => node.remove()")
    return text
