"""The page keeps what its user has picked, typed and pressed. Presses go to coordinates."""

from urllib.parse import urlsplit

import pytest
from browsers import INSECURE_HOST, PHONE, clipboard, opened, press
from playwright.sync_api import expect
from serving import post, serving

from inference import Translator

DOG, WOMAN = "Ein Hund rennt.", "Eine Frau lacht."
LONG = "Zwei junge Männer spielen an einem sonnigen Nachmittag im Park Fußball."

pytestmark = pytest.mark.slow
on_each_device = pytest.mark.parametrize("device", [{}, PHONE], ids=["mouse", "touch"])


@pytest.fixture(scope="module")
def bundled():
    return Translator("pretrained", device="cpu")


@pytest.fixture(scope="module")
def url(bundled):
    with serving(bundled) as url:
        yield url


def wait_for_translation(page):
    expect(page.locator("#result")).to_have_attribute("aria-busy", "false")
    return page.locator("#translation").text_content()


def enter(page, text):
    page.get_by_label("Text").fill(text)
    return wait_for_translation(page)


def pick(page, position=0, times=1):
    button = page.locator("li button").nth(position)
    text = button.text_content()
    press(button, times)
    return text


def swap(page):
    languages = page.get_by_label("Languages")
    before = languages.input_value()
    press(page.locator("#swap"))
    expect(languages).not_to_have_value(before)
    return wait_for_translation(page)


def undo(page):
    press(page.locator("#undo"))
    return wait_for_translation(page)


def with_held_answer(page, text):
    """Enter a text, and return its call, which the server has not yet seen."""
    held = []
    page.route("**/translate", lambda route: held.append(route), times=1)
    page.get_by_label("Text").fill(text)
    while not held:
        page.wait_for_timeout(50)
    return held[0]


@on_each_device
def test_a_pick_lasts_until_its_sentence_changes(browser, url, bundled, device):
    with opened(browser, url, **device) as page:
        best = enter(page, DOG)
        picked = pick(page)
        assert picked != best
        swap(page)
        expect(page.get_by_label("Text")).to_have_value(picked)
        assert undo(page) == picked
        page.reload()
        expect(page.locator("#translation")).to_have_text(picked)
        assert enter(page, "Ein Hund rennt!") == bundled.translate("Ein Hund rennt!")


def test_a_pick_lasts_if_the_server_no_longer_offers_it(browser, url):
    with opened(browser, url) as page:
        enter(page, DOG)
        picked = pick(page)

        def without_alternatives(route):
            route.fulfill(json=post(url, q=DOG, sentences=True).json())

        page.route("**/translate", without_alternatives)
        page.reload()
        expect(page.locator("#translation")).to_have_text(picked)
        expect(page.locator("li")).to_have_count(2)


@on_each_device
@pytest.mark.parametrize("text", [DOG, f"{LONG} " * 6], ids=["short", "long"])
def test_a_double_press_picks_what_its_first_press_hit(browser, url, device, text):
    with opened(browser, url, **device) as page:
        enter(page, text)
        for position in (0, 2, 1):
            press(page.get_by_label("Text"))  # the next pick pins the list, which moves it
            picked = pick(page, position, times=2)
            page.wait_for_timeout(600)
            assert page.locator(".sentence").first.text_content() == picked


def test_a_pick_leaves_the_list_in_its_order_and_can_be_taken_back(browser, url):
    with opened(browser, url) as page:
        best = enter(page, DOG)
        listed = page.locator("li").all_text_contents()
        picked = pick(page, 1)
        assert page.locator("li").all_text_contents() == listed
        expect(page.locator("li[aria-current]")).to_have_text(picked)
        page.wait_for_timeout(600)
        assert pick(page, 0) == best == wait_for_translation(page)


@on_each_device
def test_undo_goes_back_to_the_users_own_text(browser, url, device):
    with opened(browser, url, **device) as page:
        field, languages = page.get_by_label("Text"), page.get_by_label("Languages")
        enter(page, LONG)
        steps = []
        for _ in range(3):
            steps.append((field.input_value(), languages.input_value()))
            swap(page)
            page.wait_for_timeout(600)  # or the next tap would be a double one
        page.reload()
        expect(page.locator("#undo")).to_be_visible()
        for text, direction in reversed(steps):
            undo(page)
            assert (field.input_value(), languages.input_value()) == (text, direction)
        expect(page.locator("#undo")).to_be_hidden()


def test_undo_never_discards_new_text(browser, url):
    with opened(browser, url) as page:
        press(page.locator("#example"))
        undo(page)
        expect(page.get_by_label("Text")).to_have_value("")
        press(page.locator("#example"))
        page.keyboard.type("!")
        expect(page.locator("#undo")).to_be_hidden()


@on_each_device
@pytest.mark.parametrize("host", ["127.0.0.1", INSECURE_HOST])
def test_copy_waits_for_the_translation(browser, bundled, device, host):
    with serving(bundled, hosts=[host]) as url:
        address = url.replace("127.0.0.1", host)
        with opened(browser, address, **device) as page:
            state = page.locator("#state")
            assert page.evaluate("'clipboard' in navigator") == (host != INSECURE_HOST)
            first = enter(page, DOG)
            press(page.locator("#copy"))
            expect(state).to_have_text("Copied.")
            assert clipboard(page) == first
            text = f"{WOMAN}\n\n{DOG}"
            call = with_held_answer(page, text)
            press(page.locator("#copy"))
            expect(state).to_contain_text("will be copied")
            call.continue_()
            expect(state).to_have_text("Copied.")
            assert clipboard(page) == bundled.translate(text)


@pytest.mark.parametrize("host", ["127.0.0.1", INSECURE_HOST])
def test_a_late_translation_is_copied_or_the_page_says_that_it_is_not(browser, bundled, host):
    with serving(bundled, hosts=[host]) as url:
        address = url.replace("127.0.0.1", host)
        with opened(browser, address) as page:
            enter(page, DOG)
            call = with_held_answer(page, LONG)
            press(page.locator("#copy"))
            page.wait_for_timeout(5500)  # a press allows copying for five seconds
            call.continue_()
            page.wait_for_timeout(1500)  # any look at the page would count as a new press
            if host == INSECURE_HOST:
                expect(page.locator("#state")).to_contain_text("Press Copy again")
                press(page.locator("#copy"))
            expect(page.locator("#state")).to_have_text("Copied.")
            assert clipboard(page) == bundled.translate(LONG)


def test_an_edit_or_an_error_calls_off_a_waiting_copy(browser, url):
    with opened(browser, url) as page:
        first = enter(page, DOG)
        press(page.locator("#copy"))
        expect(page.locator("#state")).to_have_text("Copied.")
        call = with_held_answer(page, WOMAN)
        press(page.locator("#copy"))
        call.fulfill(status=500, json={"error": "It broke."})
        expect(page.get_by_role("alert")).to_have_text("It broke.")
        enter(page, DOG)
        with_held_answer(page, WOMAN)
        press(page.locator("#copy"))
        enter(page, LONG)
        assert clipboard(page) == first
        expect(page.locator("#state")).to_be_empty()


def test_a_server_that_starts_to_need_a_key_is_explained_in_the_pages_words(browser, bundled):
    with browser.new_page() as page:
        with serving(bundled) as url:
            page.goto(url)
            expect(page.locator("#count")).not_to_be_empty()
            enter(page, DOG)
        with serving(bundled, api_key="k", port=urlsplit(url).port):
            page.get_by_label("Text").fill(WOMAN)
            notices = page.locator("#notices")
            expect(notices).to_have_text("This server needs an API key. Enter it above.")
            page.get_by_label("API key").fill("k")
            expect(page.locator("#translation")).to_have_text(bundled.translate(WOMAN))
