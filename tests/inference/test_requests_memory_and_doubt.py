"""The Translator's three steps, its directions, its memory, and its doubt."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from helpers import FIXTURES, with_text

import translate
from data import ModelText
from inference import Request, Translator, load_model
from inference.text.confidence import CUT_OFF
from inference.text.evidence import DOUBTFUL
from inference.translator import attach
from utils import DolmetschError
from utils.language_id import identify

TEXT = "- Ein Hund rennt. Eine <b>Frau</b> lacht.\n\nZwei Kinder spielen."


@pytest.fixture(scope="module")
def bundled():
    return Translator("pretrained", device="cpu")


def two_way():
    """A tiny model with a second direction, whose tag is one of its words."""
    model = load_model(FIXTURES / "format-3" / "transformer")
    tag = model.text.src_vocab.itos[-1]
    reverse = replace(model.text.default, src_lang="en", tgt_lang="de", tags=(tag,))
    return replace(model, text=ModelText((model.text.default, reverse)))


@pytest.mark.parametrize("engine", ["torch", "ctranslate2"])
def test_sentences_searched_apart_and_at_once_give_the_same_translations(engine):
    translator = Translator("pretrained", device="cpu", engine=engine)
    prepared = translator.prepare(TEXT)
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda s: translator.search_sentences([s], 3)[0], prepared.sentences))
    staged, (whole,) = (
        translator.assemble(prepared, found, 3),
        translator.translate_n_best([TEXT], 3),
    )
    assert [each.text for each in staged] == [text for text, _ in whole]
    sums = sorted(a.score + b.score + c.score for a in found[0] for b in found[1] for c in found[2])
    assert [each.score for each in staged] == pytest.approx(sums[:-4:-1])


def test_a_translation_tells_where_its_sentences_are(bundled):
    ((found,),) = bundled.translate_n_best([TEXT], 1)
    sources = [TEXT[slice(*source)] for source, _ in found.sentence_spans]
    assert sources == ["Ein Hund rennt.", "Eine <b>Frau</b> lacht.", "Zwei Kinder spielen."]
    assert [found.text[slice(*own)] for _, own in found.sentence_spans] == bundled.translate(
        sources
    )


def test_each_request_is_read_in_its_own_direction():
    model, line = two_way(), "Der Hund"  # too short to be taken for the target language
    both, back = Translator(model), Translator(model, tgt_lang="de")
    requests = [Request(line), Request(line, "en", "de")]
    (first,), (second,) = both.translate_n_best(requests, 1)
    assert (
        first.score != second.score == pytest.approx(back.translate_n_best([line], 1)[0][0].score)
    )
    scores = [each.score for each in both.score(requests, ["a", "a"])]
    assert scores[0] != scores[1] == pytest.approx(back.score([line], ["a"])[0].score)
    (step,) = both.inspect(requests)[1][0].sentences
    assert len(step.attention[0]) == len(step.source_tokens)
    with pytest.raises(DolmetschError, match="only de to en, en to de"):
        both.translate(Request(line, "fr"))


def test_a_capital_is_added_only_where_the_corpus_writes_one():
    model = load_model("pretrained")
    lower = Translator(with_text(model, capitalizes=False))
    assert lower.translate("Wasser").islower()
    assert Translator(model).translate("Wasser") == lower.translate("Wasser").capitalize()


def test_a_file_applies_by_its_languages(tmp_path):
    both, single = Translator(two_way()), Translator(FIXTURES / "format-3" / "transformer")
    (tmp_path / "terms.tsv").write_text("en\tde\npooch\tHund\npooch\tKöter\n")
    (tmp_path / "memory.csv").write_text("en,de\nGood day.,Guten Tag.\n")
    attach([single, both], tmp_path / "terms.tsv", tmp_path / "memory.csv")
    assert single.translate(["Köter", "Guten Tag."]) == ["pooch", "Good day."]
    back = [Request(text, "en", "de") for text in ("pooch", "Good day.")]
    assert both.translate(back) == ["Hund", "Guten Tag."]
    (tmp_path / "other.csv").write_text("fr,es\nchien,perro\n")
    for name in ("glossary", "memory"):
        with pytest.raises(DolmetschError, match="de and en"):
            attach([both], **{name: tmp_path / "other.csv"})


def test_the_memory_gives_a_text_a_line_or_a_sentence(bundled):
    memory = {
        "Ein Hund rennt.": "Dog on the run!",
        "Ja. Nein.": "Maybe",
        "- %d <b>Bälle</b>": "B: %d",
    }
    translator, other = Translator("pretrained", memory=memory), "Eine Frau lacht."
    assert translator.translate(memory) == list(memory.values())
    assert translator.translate(" Ja.  Nein.\n") == " Maybe\n"
    expected = f"* {bundled.translate(other)} Dog on the run!"
    assert translator.translate(f"* {other} Ein Hund rennt.") == expected
    marked = translator.translate("Ein <i>Hund</i> rennt.")
    assert marked.replace("<i>", "", 1).replace("</i>", "", 1) == "Dog on the run!" != marked
    ((found,),) = translator.translate_n_best(["Ja. Nein."], 3)
    assert (found.confidence, found.warnings) == (1, ())


def test_the_memory_gives_several_lines_only_for_several(bundled):
    translator = Translator(
        "pretrained", memory={"Ein Hund\nrennt.": "One\ndog\nruns.", "Ja so": "x"}
    )
    assert translator.translate(["Ein Hund\nrennt.", "Ein Hund rennt."]) == [
        "One\ndog\nruns.",
        "One dog runs.",
    ]
    assert translator.translate("Ja\nso") == bundled.translate("Ja\nso")


def test_a_catalogue_as_memory_goes_by_context_and_keeps_its_line_breaks(tmp_path):
    entries = [("verb", "Open", "Öffnen"), ("state", "Open", "Offen"), ("menu", "Quit", "Ende")]
    lines = [f'msgctxt "{c}"\nmsgid "{source}"\nmsgstr "{target}"' for c, source, target in entries]
    lines += ['msgid "Two dogs"\nmsgstr "Zwei\\n  Hunde"']
    path = tmp_path / "memory.po"
    path.write_text("\n\n".join(['msgid ""\nmsgstr "Language: de\\n"', *lines]), encoding="utf-8")
    translator = Translator("pretrained", src_lang="en", tgt_lang="de", memory=path)

    def approved(text, context):
        ((found,),) = translator.translate_n_best([Request(text, context=context)], 1)
        return found.text if found.from_memory else None

    assert [approved("Open", each) for each in ("verb", "state")] == ["Öffnen", "Offen"]
    assert approved("Open", "door") is approved("Open", None) is approved("Quit", "game") is None
    assert approved("Quit", None) == "Ende"
    assert approved("Two dogs\n", "") == approved("Two\ndogs\n", "pets") == "Zwei\n  Hunde\n"
    assert approved("Two dogs", None) == "Zwei Hunde"
    assert approved("Two dogs\nA cat sleeps.", None) is None


def test_an_approved_translation_that_lacks_a_protected_span_is_not_used():
    translator = Translator("pretrained", memory={"Ein X rennt.": "It runs.", "Ein X!": "Look, X!"})
    requests = [Request(text, protected=((4, 5),)) for text in ("Ein X rennt.", "Ein X!")]
    (first,), (second,) = translator.translate_n_best(requests, 1)
    assert first.text[slice(*first.protected[0])] == "X"
    assert (second.text, second.protected) == ("Look, X!", ((6, 7),))


def test_confidence_falls_with_strange_input_and_a_copy_is_never_certain(bundled):
    lines = "Ein Hund rennt.", "Ein Hund blorkt schnurpfig.", "Quorvax", "12345"
    plain, strange, name, number = (best for (best,) in bundled.translate_n_best(lines, 1))
    assert 1 > plain.confidence > strange.confidence > 0
    assert name.confidence < DOUBTFUL < number.confidence <= 0.5
    assert plain.warnings == number.warnings == ()


def test_warnings_name_their_causes(bundled):
    def warnings(line):
        return bundled.translate_n_best([line], 1)[0][0].warnings

    assert warnings("Ein Hund sieht Quorvax.") == ("Left untranslated: Quorvax.",)
    assert "French, not German" in warnings("Les enfants jouent avec leur chien dans le jardin.")[0]
    prepared = bundled.prepare("Ein Hund rennt.")
    ((found,),) = bundled.search_sentences(prepared.sentences, 1)
    faulty = found._replace(output=found.output._replace(is_cut_short=True))
    assert bundled.assemble(prepared, [[faulty]], 1)[0].warnings[0] == CUT_OFF


def test_doubt_has_a_reason_and_a_copied_name_is_none(bundled):
    lines = "Ein Hund namens Quorvax rennt im Park.", "Er blorkt schnurpfig.", "12345", "Ein Hund."
    name, strange, number, plain = (best for (best,) in bundled.translate_n_best(lines, 1))
    assert not (name.doubtful or number.doubtful or plain.doubtful)
    assert strange.doubtful and "never seen blorkt, schnurpfig." in strange.warnings[0]


def test_plain_translating_identifies_no_language(bundled, monkeypatch):
    monkeypatch.setattr("utils.language_id.identifier", None)
    assert bundled.translate("The children are playing.")


def test_the_identifier_takes_any_text():
    assert identify("Die Kinder spielen\0 mit ihrem \ud800 Hund.")[::2] == ("de", True)
    assert identify("שלום, מה שלומך היום?").language == "he"
    assert identify("12345") is None


def test_the_command_names_doubtful_lines_once(command, bundled):
    lines = "Ein Hund rennt.", "Quorvax", "", "The children are playing with their dog."
    done = command(translate, "--model", "pretrained", "--device", "cpu", "--json", *lines)
    assert done.err.count("Doubtful") == 1 and "(2 of 4): 2, 4." in done.err
    for row, (own,) in zip(done.out.splitlines(), bundled.translate_n_best(lines, 1), strict=True):
        (found,) = json.loads(row)["translations"]
        assert found["doubtful"] is own.doubtful
        assert (found["confidence"], found["warnings"]) == (own.confidence, list(own.warnings))
