"""Code elements, signs and emoji in plain text."""

import re

import pytest

from inference import Translator
from inference.engines.interface import Output


@pytest.fixture(scope="module")
def bundled():
    return Translator("pretrained", device="cpu")


@pytest.mark.parametrize(
    "element",
    [
        "<code>print(x)</code>",
        "<code>Lehrer_in = 1.500; <b>Katze</b></code>",
        "<kbd>Katze</kbd>",
        "<style>p { color: red; }</style>",
        '<SCRIPT type="module">if (a < b)\n  alert("Die Katze schläft.")</SCRIPT>',
        "<pre><code>Die Katze schläft.</code></pre>",
    ],
)
def test_the_content_of_a_code_element_is_copied(element, bundled):
    for line in ("{} Der Hund rennt.", "Der Hund sieht {} und rennt."):
        text = bundled.translate(line.format(element))
        assert text.count(element) == 1 and "dog" in text and "run" in text


@pytest.mark.parametrize(
    "line", ["Mit <code> rennt der Hund.", "Mit `<code>` rennt der Hund zu `</code>`."]
)
def test_a_mere_mention_of_its_tag_hides_no_words(line, bundled):
    assert "dog" in bundled.translate(line)


@pytest.mark.parametrize("sign", ["&", "&&", "&amp;", "=", ">", "+"])
def test_a_sign_between_words_arrives_as_it_was_typed(sign, bundled, sample_runs):
    for translator in (bundled, Translator(sample_runs("lstm"))):
        for line in (f"Der Hund schläft {sign} rennt.", f"Ein Mann {sign} eine Frau lachen."):
            assert re.findall(r"&\w+;?|[^\w .]+", translator.translate(line)) == [sign]


def test_an_entity_that_the_model_has_learned_is_written_as_its_character():
    translator = Translator("pretrained", device="cpu")
    output = Output(translator.text.tgt_tokenizer("Dogs &amp; cats"), -0.1, False)
    translator.engine.search = lambda queries, *_: [[output] for _ in queries]
    assert translator.translate("Hunde und Katzen") == "Dogs & cats"


@pytest.mark.parametrize("emoji", ["😀", "👍🏽 👩‍👩‍👧", "🇩🇪", ":-)"])
@pytest.mark.parametrize("line", ["Ich mag dich{} sehr.", "Es wohnt{} dort noch niemand."])
def test_an_emoji_pushes_no_word_out(line, emoji, bundled):
    (best,), (without,) = bundled.translate_n_best([line.format(f" {emoji}"), line.format("")], 1)
    assert best.text.count(emoji) == 1
    assert best.text.replace(f" {emoji}", "") == without.text
    assert best.doubtful <= without.doubtful


def test_an_emoji_that_stands_for_a_word_keeps_its_place(bundled):
    assert bundled.translate(["Ich ❤️ dich.", "Ich esse 🍕."]) == ["I ❤️ you.", "I eat 🍕."]
