"""The page, in real browsers."""

import re
from dataclasses import replace

import pytest
from browsers import PHONE, center, clipboard, opened
from playwright.sync_api import expect
from serving import serving, tiny_translator

from inference import Translator
from inference.request import Request

DOG, WOMAN = "Ein Hund rennt.", "Eine Frau lacht."
ENGLISH = "The children are playing in the garden behind our house."

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def bundled():
    return Translator("pretrained", device="cpu")


def linked_word(translator, text, source_word):
    """Return the position and text of the first word that is aligned with `source_word`."""
    (found,) = translator.inspect([text])[0]
    at = min(j for i, j in found.alignment if found.source_words[i] == source_word)
    return at, found.words[at]


def test_words_alternatives_and_copying_by_keyboard(browser, bundled):
    with serving(bundled) as url, opened(browser, url) as page:
        translation, alternatives = page.locator("#translation"), page.locator("li button")
        page.get_by_label("Text").fill(f"😀 Ein Hu\u00adnd rennt. {WOMAN}")
        expect(translation).to_have_text(bundled.translate(f"😀 {DOG} {WOMAN}"))
        first = page.locator(".sentence").first.text_content()
        at, word = linked_word(bundled, f"😀 {DOG}", "Hund")
        for key in ["Tab", *["ArrowRight"] * at]:
            page.keyboard.press(key)
        assert page.locator(".lit").all_text_contents() == ["Hu\u00adnd", word]
        page.keyboard.press("ArrowDown")
        expect(page.locator("#which")).to_have_text("Alternatives for sentence 2 of 2")
        other = alternatives.first.text_content()
        for key in ("Tab", "Tab", "Enter"):
            page.keyboard.press(key)
        expect(translation).to_have_text(f"{first} {other}")
        assert bundled.translate(WOMAN) in alternatives.all_text_contents()
        for key in ("Tab", "Enter"):
            page.keyboard.press(key)
        expect(page.locator("#state")).to_have_text("Copied.")
        assert clipboard(page) == f"{first} {other}"
        page.get_by_label("Text").fill(f"{DOG} {WOMAN}")  # the pick outlasts an edit elsewhere
        expect(translation).to_have_text(f"{bundled.translate(DOG)} {other}")
        page.get_by_label("Text").fill("")
        expect(translation).to_be_empty()


def test_on_a_phone_with_a_key_markup_and_long_texts(browser, bundled):
    text = f"{DOG}\n<img src=x onerror=alert({'1' * 60})>\n{f'{WOMAN} ' * 60}"
    with serving(bundled, api_key="k") as url, opened(browser, url, **PHONE) as page:
        alert = page.get_by_role("alert")
        page.get_by_label("Text").fill(text)
        expect(page.locator("#state")).to_contain_text("needs an API key")
        expect(alert).to_be_empty()
        page.get_by_label("API key").fill("x")
        expect(alert).to_have_text("Invalid API key")
        page.get_by_label("API key").fill(" k ")
        expect(page.locator("#translation")).to_have_text(bundled.translate(text))
        expect(page.locator("#details")).to_have_css("position", "static")  # it covers no text yet
        at, word = linked_word(bundled, DOG, "Hund")
        page.locator(".sentence span").nth(at).tap()
        expect(page.locator(".lit")).to_have_text(["Hund", word])
        sentence, alternative = page.locator(".sentence").nth(9), page.locator("li button").first
        sentence.locator("span").first.tap()
        expect(alternative).to_be_in_viewport()
        expect(page.locator("#mirror .lit").first).not_to_be_in_viewport()
        expect(page.locator("#origin mark")).to_be_in_viewport()
        expect(page.locator("#origin mark")).to_contain_text(
            page.locator(".lit").first.inner_text()
        )
        other = alternative.text_content()
        alternative.tap()
        expect(sentence).to_have_text(other)
        assert page.locator(".sentence").all_text_contents().count(other) == 1  # of 60 alike
        assert page.locator("img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 320
        page.get_by_label("Text").fill("Hund " * 2400)
        page.locator("#count").scroll_into_view_if_needed()
        expect(alert).to_have_text("The text has 12,000 characters; the limit is 10,000.")
        expect(alert).to_be_in_viewport()


def test_waiting_is_shown_and_an_outage_ends_by_itself(browser, bundled):
    with serving(bundled) as url, opened(browser, url) as page:
        alert, held = page.get_by_role("alert"), []
        page.clock.install()
        page.route("**/translate", lambda route: held.append(route))

        def next_call():
            while not held:
                page.clock.run_for(1000)
            return held.pop()

        page.get_by_label("Text").fill(DOG)
        expect(page.locator("#state")).to_have_text("Translating…")
        expect(page.locator("#translation")).to_have_css("opacity", "0.4")
        next_call().fulfill(status=502, content_type="text/html", body="<h1>Bad Gateway</h1>")
        expect(alert).to_contain_text("not available (HTTP 502)")
        next_call().abort()
        expect(alert).to_contain_text("does not answer")
        hanging = next_call()
        page.clock.run_for(10_000)
        expect(alert).to_contain_text("has not answered for 10 seconds")
        hanging.continue_()
        expect(page.locator("#translation")).to_have_text(bundled.translate(DOG))
        expect(alert).to_be_empty()


def test_the_example_the_doubt_and_the_swap(browser, bundled, monkeypatch):
    about = {"trained_on": "<b>captions</b>", "examples": {"de": DOG}}
    monkeypatch.setattr(bundled, "models", [replace(bundled.models[0], about=about)])
    models = bundled, tiny_translator("en", "de"), tiny_translator("fr", "en")
    with serving(*models) as url, opened(browser, url) as page:
        expect(page.locator("#trained")).to_have_text("The model was trained on <b>captions</b>.")
        page.get_by_label("Text").fill(ENGLISH)
        (doubtful,) = bundled.translate_n_best([ENGLISH], 1)[0]
        expect(page.locator("#doubt.doubtful")).to_contain_text(doubtful.warnings[0])
        page.get_by_role("button", name="Try an example").click()
        expect(page.locator("#translation")).to_have_text(bundled.translate(DOG))
        page.get_by_role("button", name="Swap").click()
        expect(page.get_by_label("Text")).to_have_value(bundled.translate(DOG))
        expect(page.get_by_label("Languages")).to_have_value("English → German")
        page.get_by_label("Languages").select_option("French → English")
        expect(page.locator("#swap")).to_be_hidden()


def test_nothing_overwrites_the_text_for_good_and_the_direction_lasts(browser, bundled):
    with serving(bundled) as url, opened(browser, url) as page:
        text, translation = page.get_by_label("Text"), page.locator("#translation")
        for button in ("Swap", "Try an example"):
            page.get_by_label("Languages").select_option("German → English")
            text.fill(f"{WOMAN}\n{DOG}")
            expect(translation).to_have_text(bundled.translate(f"{WOMAN}\n{DOG}"))
            expect(page.locator("#state")).to_be_empty()
            page.get_by_role("button", name=button).click()
            expect(text).not_to_have_value(f"{WOMAN}\n{DOG}")
            page.keyboard.press("Control+z")
            expect(text).to_have_value(f"{WOMAN}\n{DOG}")
        page.wait_for_timeout(500)  # or the next press on Swap could be part of a double click
        text.fill(ENGLISH)
        expect(translation).to_have_text(bundled.translate(ENGLISH))
        page.get_by_role("button", name="Swap").click()
        expect(translation).to_have_text(bundled.translate(Request(ENGLISH, "en", "de")))
        expect(text).to_have_value(ENGLISH)
        page.get_by_role("link", name="API").click()
        for go in (page.go_back, page.reload):
            go()
            expect(page.get_by_label("Languages")).to_have_value("English → German")


def test_copy_and_the_focus_while_an_answer_is_awaited(browser, bundled):
    with serving(bundled) as url, opened(browser, url) as page:
        copy, state, held = page.locator("#copy"), page.locator("#state"), []
        page.get_by_label("Text").fill(DOG)
        copy.click()
        expect(state).to_have_text("Copied.")
        page.locator("li button").first.click()
        expect(state).to_be_empty()
        page.route("**/translate", lambda route: held.append(route))
        with page.expect_request("**/translate"):
            page.get_by_label("Text").fill(f"{DOG} {WOMAN}")
        expect(state).to_have_text("Translating…")
        for key in ("Tab", "ArrowRight"):
            page.keyboard.press(key)
        held.pop().continue_()
        expect(state).to_be_empty()
        expect(page.locator(".sentence span").nth(1)).to_be_focused()


def test_an_underline_has_its_reason_and_the_text_its_own_confidence(browser, bundled):
    (good,), (bad,) = bundled.translate_n_best([DOG, ENGLISH], 1)
    mean = (good.confidence * len(DOG) + bad.confidence * len(ENGLISH)) / len(DOG + ENGLISH)
    with serving(bundled) as url, opened(browser, url) as page:
        page.get_by_label("Text").fill(f"{DOG} {ENGLISH}")
        expect(page.locator(".sentence.doubtful")).to_have_attribute(
            "title", "\n".join(bad.warnings)
        )
        expect(page.locator("#doubt")).to_contain_text("Sentence 2 of 2")
        expect(page.locator("#doubt")).to_contain_text(bad.warnings[0])
        shown = re.search(r"(\d+)% · 1 of 2", page.locator("#overall").inner_text())
        assert int(shown[1]) == pytest.approx(100 * mean, abs=1)


@pytest.mark.parametrize(("width", "height"), [(390, 664), (1366, 657)])
@pytest.mark.parametrize("sentences", [1, 6, 40])
def test_the_first_press_on_a_button_works(browser, bundled, width, height, sentences):
    device = {"viewport": {"width": width, "height": height}, "has_touch": width < 500}
    with serving(bundled) as url, opened(browser, url, **device) as page:

        def press(button):  # click() would follow a button that moves
            page.get_by_label("Text").click()
            button.evaluate("node => node.scrollIntoView({block: 'end'})")
            place = center(button)
            if width < 500:
                return page.touchscreen.tap(*place)
            page.mouse.move(*place)
            page.mouse.down()
            return page.mouse.up()

        page.get_by_label("Text").fill(f"{WOMAN} " * sentences)
        expect(page.locator("#copy")).to_be_visible()
        press(page.locator("#copy"))
        expect(page.locator("#state")).to_have_text("Copied.", timeout=3000)
        other = page.locator("li button").first.text_content()
        press(page.locator("li button").first)
        expect(page.locator(".sentence").first).to_have_text(other, timeout=3000)


def test_undo_a_double_click_and_a_reload_lose_no_text(browser, bundled):
    with serving(bundled) as url, opened(browser, url) as page:
        text, languages = page.get_by_label("Text"), page.get_by_label("Languages")
        undo = page.get_by_role("button", name="Undo")
        text.fill(WOMAN)
        page.get_by_role("button", name="Swap").dblclick(delay=150)  # before any answer has come
        expect(text).to_have_value(bundled.translate(WOMAN))
        expect(languages).to_have_value("English → German")
        undo.click()
        expect(text).to_have_value(WOMAN)
        expect(languages).to_have_value("German → English")
        expect(undo).to_be_hidden()
        page.get_by_role("button", name="Try an example").dblclick()
        expect(text).not_to_have_value(WOMAN)
        undo.click()
        page.reload()
        expect(text).to_have_value(WOMAN)
        expect(page.locator("#translation")).to_have_text(bundled.translate(WOMAN))
