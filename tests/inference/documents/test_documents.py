"""Documents: what is offered for translation, and that all the rest comes back."""

import io
import shutil
import subprocess
from pathlib import Path

import lxml.html
import polib
import pyromark
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree

import translate
from data.corpora.user_files import read_entries
from inference.documents import formats
from inference.documents.formats import choose_format, open_document, read_document
from inference.documents.markdown import OPTIONS
from inference.request import Translation
from utils.errors import DolmetschError

PAGE = """<!DOCTYPE html>
<html lang="de"><head><meta charset="utf-8"><title>Mein Garten</title>
<meta name="description" content="Blumen &amp; Bäume">
<script>if (a < b) say("Baum");</script></head>
<body><nav><a href="/">Anfang</a> | <a href="/b?x=1&amp;y=2">Bilder</a></nav>
<p>Die <em class=x>alte</em> Eiche<!-- Notiz -->
   steht <img src="e.png" alt='Ein "Baum"'> am Zaun.<br>Rufe <code>gieße(<i>1</i>)</code> auf.
<ul><li translate="no">Eiche<li><b>Linde</b><li class="notranslate">A <i translate="yes">Buche</i>
</ul>
<pre>so
  bleibt es</pre><p>Er sagt <span lang="fr">bon jour</span> dazu.</p>
<svg viewBox="0 0 1 1"><text>Bild</text></svg><input type="submit" value="Senden" id="Feld">
</body></html>
"""
NOTES = """---
title: Garten
---
Mein Garten {#garten}
===========

> - [x] Die *alte* Eiche[^1] steht
>   am [Zaun][z], bei [Linde] und ![ein Bild](b.png "Titel").

1. Rufe `gieße()` oder <kbd>Strg</kbd> auf, siehe <https://example.org/a_b>.\\
   Das ist \\*kein\\* ~~Fehler~~ &amp; <b>gut</b>.

| Baum | Alter |
|---|--:|
| Eiche \\| Linde | $n^2$ |

    Code bleibt

> <div title="Kasten">Ein
> Satz</div>

[z]: https://example.org/zaun
[Linde]: linde.md
[^1]: Eine Fußnote.
"""
CATALOGUE = r"""# Kopf
msgid ""
msgstr ""
"Content-Type: text/plain; charset=ISO-8859-1\n"
"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\n"

#: main.c:3
#, c-format
msgctxt "menu"
msgid "Öffne \"%s\"\a\033\n"
msgstr ""

#, fuzzy
msgid "Baum"
msgstr "old guess"

msgid "Zaun"
msgstr "approved"

#, c-format
msgid "ein Baum"
msgid_plural "%d Bäume"
msgstr[0] ""
msgstr[1] ""

#~ msgid "alt"
#~ msgstr ""
"""
XLIFF_1 = """<?xml version="1.0" encoding="ISO-8859-1"?>
<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">
<file source-language="de-DE" datatype="html" original="a"><body>
<trans-unit id="1"><source>Die <g id="1">alte</g> Eiche &amp; <x id="2"/>
  <bpt id="3">&lt;b&gt;</bpt>Linde<ept id="3">&lt;/b&gt;</ept>.</source>
<note>Notiz</note></trans-unit>
<trans-unit id="2"><source>Zaun</source><target state="final">approved</target></trans-unit>
<trans-unit id="3"><source>Baum</source><target state="new">Baum</target></trans-unit>
<group translate="no"><trans-unit id="4"><source>Name</source></trans-unit></group>
</body></file></xliff>
"""
XLIFF_2 = """<xliff version="2.1" xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="de">
<file id="f"><unit id="1"><segment><source>Die <pc id="1">alte <ph id="2"/></pc> Eiche
bei <sc id="3"/>Haus<ec startRef="3"/> <mrk id="4" translate="no">Linde</mrk></source></segment>
<segment state="final"><source>Zaun</source><target>approved</target></segment>
</unit></file></xliff>
"""
FILM = """7
00:00:01,000 --> 00:00:02,500 X1:1 X2:2 Y1:3 Y2:4
{\\an8}<font color="red" size="2">Die alte Eiche
steht <i>am</i> Zaun.</font>

8
00:00:03,000 --> 00:00:04,000
- Wer kommt
- <i>Der Gärtner</i>

"""
SEGMENT = '<mrk mtype="seg" mid="{}">{}</mrk>'.format
TRADOS = f"""<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2"
xmlns:sdl="http://sdl.com/FileTypes/SdlXliff/1.0"><file source-language="de-DE"><body>
<trans-unit id="a"><source>Eiche. Linde. Buche. Erle. Ulme.</source>
<seg-source><g id="7">{SEGMENT(1, "Eiche.")}</g> <x id="8"/>{SEGMENT("2_x0020_a", "Linde.")}
{SEGMENT(3, "Buche.")} {SEGMENT(4, "Erle.")} {SEGMENT(5, "Ulme.")}</seg-source>
<target><g id="7">{SEGMENT(1, "")}</g> <x id="8"/>{SEGMENT("2_x0020_a", "Linde.")}
{SEGMENT(3, "Beech.")} {SEGMENT(4, "")} {SEGMENT(5, "Elk.")}</target>
<sdl:seg-defs><sdl:seg id="1"/><sdl:seg id="2 a"/><sdl:seg id="3" conf="ApprovedSignOff"/>
<sdl:seg id="4" locked="true"/><sdl:seg id="5" conf="RejectedTranslation"/></sdl:seg-defs>
</trans-unit></body></file></xliff>
"""
DOUBT = {"doubtful": True, "warnings": ("Left out: Baum.",)}
SAMPLES = {"html": PAGE, "markdown": NOTES, "po": CATALOGUE, "xliff": XLIFF_1, "srt": FILM}


def texts(content, format):
    return [request.text for request in open_document(content, format, "de", "en").requests]


def translated(content, format, change=str, tgt_lang="en", src_lang="de", warn=print, **fields):
    """Return the document with `change` applied to the text between its marks."""
    document, translations = open_document(content, format, src_lang, tgt_lang), []
    for request in document.requests:
        text, spans, at = "", [], 0
        for start, end in request.protected:
            text += change(request.text[at:start])
            spans.append((len(text), len(text) + end - start))
            text, at = text + request.text[start:end], end
        text += change(request.text[at:])
        translations.append(Translation(text, 0, protected=spans, **fields))
    return document.render(translations, warn)


def tree(html):
    return " ".join(
        lxml.html.tostring(lxml.html.document_fromstring(f"<p>{html}")).decode().split()
    )


def shown(markdown):
    return tree(pyromark.html(markdown, options=OPTIONS))


def test_html_offers_whole_sentences_and_text_attributes():
    assert texts(PAGE, "html") == [
        "Mein Garten",
        "Blumen & Bäume",
        "Anfang",
        "Bilder",
        "Die <g1>alte</g1> <g3>Eiche</g3> steht <g5></g5> am Zaun.",
        'Ein "Baum"',
        "Rufe <x1/> auf.",
        "Linde",
        "Buche",
        "Er sagt <x1/> dazu.",
        "Senden",
    ]


def test_copied_html_is_equivalent():
    assert translated(PAGE, "html", tgt_lang="de").split() == PAGE.split()


def test_html_gets_its_new_language_and_encoding():
    page = '<html lang=de><meta http-equiv="Content-Type" content="text/html; charset=latin1">'
    assert translated(page, "html") == page.replace("=de", '="en"').replace("latin1", "utf-8")


def test_an_ascii_page_that_names_no_encoding_stays_ascii():
    assert translated("<html>B&auml;ume", "html") == "<html>B&#228;ume"


def test_a_translation_cannot_add_markup_to_html():
    html = translated("<p title='a'>a</p>", "html", lambda _: "<i>'&")
    assert html == "<p title='&lt;i&gt;&#x27;&amp;'>&lt;i&gt;'&amp;</p>"


def test_marks_go_where_the_translation_puts_them():
    document = open_document("<b>Eins</b> <code>x</code> zwei", "html", "de", "en")
    assert document.requests[0][1:5] == ("de", "en", ((0, 4), (8, 13), (14, 19)), ((0, 1),))
    moved = Translation("W two (one)", 0, protected=((6, 7), (10, 11), (0, 1)))
    assert document.render([moved]) == "<code>x</code> two <b>one</b>"


def test_a_footnotes_sign_follows_its_word_and_is_no_part_of_it():
    html = 'Der Park<sup><a href="#n">[1]</a></sup> ist <b>alt</b><sup>2</sup>.'
    assert texts(html, "html") == ["Der <g1>Park</g1> ist <g3>alt</g3>."]
    assert translated(html, "html") == html


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("Trink H<sub>2</sub>O.", "Trink <x1/>."),
        ("Der CO<sub>2</sub>-Wert von x<sup>n</sup>", "Der <x1/>-Wert von <x2/>"),
        ("Nur <b>$</b><b>1,299</b><sup>.99</sup> heute", "Nur <g1>$</g1><x3/> heute"),
        ("Nur 12<small>50</small> heute", "Nur <x1/> heute"),
        ("Nur <b>1.299,99</b> € <i>I</i>m Mai", "Nur <g1>1.299,99</g1> € <g3>I</g3>m Mai"),
    ],
)
def test_a_formula_or_number_with_markup_in_it_is_copied_whole(html, text):
    assert texts(html, "html") == texts(html, "markdown") == [text]
    assert translated(html, "html") == html


def test_a_form_submits_what_it_did():
    html = """<form><select name=a><option selected> Rot &amp; "Blau"\n</select>
    <select name=b><option value=1>Gelb</option></select>
    <input type=submit name=c value=Senden><input name=d value=Baum></form>"""
    left = []
    before, after = map(
        lxml.html.fromstring, (html, translated(html, "html", str.upper, warn=left.append))
    )
    assert after.form_values() == before.form_values() and "GELB" in after.text_content()
    assert after.inputs["c"].value == "Senden" and "ROT" in after.text_content()
    assert left == ["Left as it is (1): the value of a button, which its form submits."]


@pytest.mark.parametrize(
    ("langs", "html", "expected"),
    [
        ("he en", "<html lang=he dir=RTL><p dir=auto>", '<html lang="en" dir="ltr"><p dir=auto>'),
        ("en arb_Arab", "<html><p dir='ltr'>", "<html dir=\"rtl\"><p dir='rtl'>"),
        ("en he", "<p lang=en><p lang=fr dir=ltr>", '<p dir="rtl" lang="he"><p lang=fr dir=ltr>'),
        ("deu_Latn zho_Hant", "<p lang=de dir=rtl>", '<p lang="zh-Hant" dir=rtl>'),
    ],
)
def test_lang_and_dir_follow_the_target_language(langs, html, expected):
    src_lang, tgt_lang = langs.split()
    assert translated(html, "html", src_lang=src_lang, tgt_lang=tgt_lang) == expected


@pytest.mark.parametrize("format", ["html", "markdown"])
def test_a_huge_character_reference_is_read_as_a_browser_does(format):
    html = f"<p title='&#{'0' * 5000}228;'>a &#{'9' * 5000}; &#x{'f' * 5000};</p>"
    assert texts(html, format) == ["ä", "a \ufffd \ufffd"]


def test_translate_py_keeps_the_words_of_the_plain_sentence(command, tmp_path):
    (tmp_path / "a.md").write_text("- Ein **Hund** rennt\n  im Park.\n\n```\nHund\n```\n")
    plain = command(translate, "--model", "pretrained", "Ein Hund rennt im Park.").out
    output = command(translate, "--model", "pretrained", "--input", tmp_path / "a.md").out
    assert output.count("**") == 2 and output.replace("**", "") == f"- {plain}\n```\nHund\n```\n"


HTML_BITS = ["a", "ä ", "1", "<br>", "<!--c-->", "&amp;", "<![x]>", '<img alt="b">']
HTML_BITS += [f"<{end}{tag}>" for tag in ("b", "a", "p", "code", "sup") for end in ("", "/")]


@given(st.lists(st.sampled_from(HTML_BITS), max_size=12).map("".join))
def test_broken_html_is_copied_exactly(html):
    assert translated(html, "html") == html


@pytest.mark.parametrize("html", ["a <b c", "a &amp; b &amp;", "<script>a", "<!-- a", ""])
def test_html_that_ends_early_loses_nothing(html):
    assert translated(html, "html") == html


def test_markdown_offers_whole_sentences():
    assert texts(NOTES, "markdown") == [
        "Mein Garten",
        "Die <g1>alte</g1> <g3>Eiche</g3> steht am <g5>Zaun</g5>, bei <g7>Linde</g7> "
        "und <g9></g9>.",
        "ein Bild",
        "Rufe <x1/> oder <x2/> auf, siehe <x3/>.",
        "Das ist *kein* <g1>Fehler</g1> & <g3>gut</g3>.",
        "Baum",
        "Alter",
        "Eiche | Linde",
        "Kasten",
        "Ein Satz",
        "Eine Fußnote.",
    ]


def test_copied_markdown_is_equivalent():
    copy = translated(NOTES, "markdown")
    assert shown(copy) == shown(NOTES) and copy.startswith("---\ntitle: Garten\n---\n")


def test_a_site_generators_lines_stay_lines():
    markdown = '::: tip\n{}\n:::\n\n!!! note "{}"\n    {}\n\n{{% raw %}}\n{}\n{{{{< end >}}}}\n'
    assert translated(markdown.format(*"abcd"), "markdown", str.upper) == markdown.format(*"ABCD")


def test_an_admonitions_text_is_no_code():
    markdown = '??? tip "{}"\n\n    {}\n\n    ```\n    a\n\n    ```\n\n    !!! note\n        {}\n'
    assert translated(markdown.format(*"äbc"), "markdown", str.upper) == markdown.format(*"ÄBC")


def test_a_link_still_leads_to_its_heading():
    def change(text):
        return text.replace("Bäume", "Old trees")

    links = "[a](#{0}) [b][1] [c](#fest) [d](b.md#bäume) `[e](#bäume)`\n\n[1]: #{1}\n\n"
    headings = "# Bäume?\n## *Bäume*\n# Bäume {#fest}\n"
    markdown = translated(links.format("b%C3%A4ume", "bäume-1") + headings, "markdown", change)
    assert markdown == links.format("old-trees", "old-trees-1") + change(headings)


def test_prices_are_no_formula():
    assert texts("Erst **$5** und *$9*.", "markdown") == ["Erst <g1>$5</g1> und <g3>$9</g3>."]
    assert translated("Erst **$5** und *$9*.", "markdown") == "Erst **$5** und *$9*."
    prices = "Nur $5-$10, oder 3$/kg und 4$/kg."
    assert texts(f"{prices}\n\nMit $2x$ 10$^3$.", "markdown") == [prices, "Mit <x1/> 10<x2/>."]


def test_a_link_that_is_its_own_label_keeps_its_address():
    markdown = translated("[Linde] und [Linde][]\n\n[Linde]: a.md", "markdown", str.upper)
    assert markdown == "[LINDE][Linde] UND [LINDE][Linde]\n\n[Linde]: a.md"


@pytest.mark.parametrize(
    "text", ["a_b und https://a.de/_x_?a=1&b=2", "5 * 3 < 20 $", "[[Seite]] {{ a_b | c }}", "C:\\x"]
)
def test_markdown_gets_no_needless_backslash(text):
    assert translated(text, "markdown") == text


@settings(max_examples=300)
@given(st.text("a1 *_`[]()<>&;#\\|~$!.-+", min_size=1, max_size=8).map(str.strip).filter(bool))
def test_a_translation_cannot_add_markup_to_markdown(text):
    markdown = translated("a", "markdown", lambda _: text)
    (paragraph,) = lxml.html.fragments_fromstring(pyromark.html(markdown, options=OPTIONS))
    assert (paragraph.tag, paragraph.text, len(paragraph)) == ("p", text, 0)


def test_po_fills_only_what_is_empty():
    catalogue = polib.pofile(translated(CATALOGUE, "po"))
    first, guess, approved, plural, obsolete = catalogue
    assert first.msgstr == first.msgid == 'Öffne "%s"\a\033\n'
    assert (first.flags, first.msgctxt) == (["fuzzy", "c-format"], "menu")
    assert (guess.msgstr, guess.flags) == ("old guess", ["fuzzy"])
    assert (approved.msgstr, approved.flags, obsolete.msgstr) == ("approved", [], "")
    assert plural.fuzzy and catalogue.metadata["Content-Type"].endswith("UTF-8")


@pytest.mark.parametrize(
    ("tgt_lang", "forms"),
    [("en", ["ein Baum", "%d Bäume"]), ("ja", ["%d Bäume"]), ("rus_Cyrl", ["%d Bäume"] * 3)],
)
def test_po_has_the_target_languages_plural_forms(tgt_lang, forms):
    content = translated(CATALOGUE, "po", tgt_lang=tgt_lang)
    assert list(polib.pofile(content).find("ein Baum").msgstr_plural.values()) == forms
    if not shutil.which("msgfmt"):
        pytest.skip("needs msgfmt")
    command = "msgfmt", "--check-format", "--use-fuzzy", "-o", "-", "-"
    subprocess.run(command, input=content.encode(), check=True, stdout=subprocess.DEVNULL)


def message(msgid, **fields):
    return str(polib.POEntry(msgid=msgid, **fields))


def test_a_catalogues_language_goes_by_any_of_its_codes():
    assert "Language: ru\\n" in translated(message("Baum"), "po", tgt_lang="rus_Cyrl")
    header = message("", msgstr="Language: ru_RU\n")
    assert "Language: ru_RU\\n" in translated(header, "po", tgt_lang="rus_Cyrl")


def test_a_wrapped_message_is_one_sentence_and_is_wrapped_again():
    wrapped, table = (
        "Wenn du einen\nsehr alten Baum hast,\ngieße ihn.\n",
        "Ein Baum\nalter: %d Jahre\nj - gieße ihn\n",
    )
    content = f"{message(wrapped)}\n{message(table, msgctxt='Liste')}"
    requests = open_document(content, "po", "de", "en").requests
    assert [(each.text, each.context) for each in requests] == [
        ("Wenn du einen sehr alten Baum hast, gieße ihn.\n", ""),
        (table, "Liste"),
    ]
    entry = polib.pofile(translated(content, "po"))[0]
    assert entry.msgstr == "Wenn du einen sehr\nalten Baum hast,\ngieße ihn.\n"


def test_po_tells_its_reviewer_what_is_doubtful_and_what_is_approved():
    first, guess, _, plural, _ = polib.pofile(translated(CATALOGUE, "po", **DOUBT))
    assert first.tcomment == plural.tcomment == "Doubtful: Left out: Baum." and not guess.tcomment
    for tgt_lang, is_fuzzy in (("en", False), ("ru", True)):  # Russian's plurals differ
        first, _, _, plural, _ = polib.pofile(
            translated(CATALOGUE, "po", str, tgt_lang, from_memory=True)
        )
        assert (first.fuzzy, first.tcomment, plural.fuzzy) == (False, "", is_fuzzy)


def test_translate_py_takes_a_memorys_entry_by_its_context(command, tmp_path):
    approved = {"Geld": "bank", "Park": "park\nbench"}
    for name, targets in (("a.po", dict.fromkeys(approved, "")), ("memory.po", approved)):
        entries = [message("Bank", msgctxt=key, msgstr=text) for key, text in targets.items()]
        (tmp_path / name).write_text("\n".join([message("", msgstr="Language: en\n"), *entries]))
    files = "--input", tmp_path / "a.po", "--memory", tmp_path / "memory.po"
    catalogue = polib.pofile(command(translate, "--model", "pretrained", *files).out)
    assert {entry.msgctxt: entry.msgstr for entry in catalogue.translated_entries()} == approved


def test_what_only_a_person_can_translate_stays_empty_and_is_reported():
    icu, left = "Da {n, plural, one {ist # Baum} other {sind # Bäume}}.", []
    content = f"{message(icu)}\n{message('translator-credits')}"
    entries = polib.pofile(translated(content, "po", warn=left.append))
    assert [(entry.msgstr, entry.fuzzy) for entry in entries] == [("", False)] * 2
    assert "translators' names" in left[0] and "ICU message" in left[1]
    assert polib.pofile(translated(content, "po", from_memory=True))[0].msgstr == icu
    xliff = translated(XLIFF_2.replace("Eiche", icu), "xliff", warn=left.append)
    assert xliff.count("<target") == 1 and left[2] == left[1]


def test_xliff_tells_its_reviewer_what_is_doubtful_and_what_is_approved(tmp_path):
    note = "<note>Doubtful: Left out: Baum.</note>"
    assert translated(XLIFF_1, "xliff", **DOUBT).count(f"</target>{note}") == 1
    assert translated(XLIFF_1, "xliff", **DOUBT).count(note) == 2
    assert f'<unit id="1"><notes>{note}</notes><segment' in translated(XLIFF_2, "xliff", **DOUBT)
    assert "<note>Segment 1. Doubtful" in translated(TRADOS, "xliff", **DOUBT)
    for content, gaps in ((XLIFF_1, 2), (XLIFF_2, 1), (TRADOS, 2)):
        for from_memory in (False, True):  # only the memory's count as approved when read back
            (tmp_path / "a.xlf").write_text(translated(content, "xliff", from_memory=from_memory))
            assert len(list(read_entries(tmp_path / "a.xlf", "de", "en"))) == 1 + gaps * from_memory


def test_trados_segments_are_filled_one_by_one():
    left = []
    root = etree.fromstring(translated(TRADOS, "xliff", str.upper, warn=left.append).encode())
    targets = [mark.text for mark in root.iterfind(".//{*}target//{*}mrk")]
    assert targets == ["EICHE.", "LINDE.", "Beech.", None, "Elk."]
    assert [each.get("origin") for each in root.iter("{*}seg")] == ["mt", "mt", None, None, None]
    assert len(left) == 1 and "(1): a segment that is locked" in left[0]


@pytest.mark.parametrize("target", ["Baum", '<x id="1"/>'])
def test_a_target_without_words_of_its_own_is_kept_and_reported(target):
    content, left = XLIFF_1.replace(' state="new">Baum', f">{target}"), []
    assert f"<target>{target}</target>" in translated(content, "xliff", warn=left.append)
    assert "a copy of its source, or mere tags" in left[0]


def test_a_catalogue_that_lacks_nothing_says_so():
    left = []
    translated(message("Baum", msgstr="tree"), "po", warn=left.append)
    assert left == ["Nothing was translated, since no translation is missing."]


def test_xliff_offers_the_units_without_a_translation():
    assert texts(XLIFF_1, "xliff") == [
        "Die <g1>alte</g1> Eiche & <x3/> <g4>Linde</g4>.",
        "Baum",
    ]
    assert open_document(XLIFF_2, "xliff", "de", "en").requests[0].context == ""
    assert texts(XLIFF_2, "xliff") == ["Die <g1>alte <x2/></g1> Eiche bei <g4>Haus</g4> <x6/>"]


@pytest.mark.parametrize(
    ("content", "added"),
    [
        (XLIFF_1, ['target-language="en"', 'state="needs-review-translation"']),
        (XLIFF_2, ['trgLang="en"', 'state="translated" subState="dolmetsch:machine"']),
    ],
)
def test_a_copied_xliff_target_is_its_source(content, added):
    def inside(element):
        text = etree.tostring(element, encoding="unicode", with_tail=False)
        return text[text.index(">") : text.rindex("<")].split()

    copy = translated(content, "xliff")
    source = next(etree.fromstring(copy.encode()).iter("{*}source"))
    assert source.getnext().tag.endswith("}target") and inside(source.getnext()) == inside(source)
    assert all(each in copy for each in [*added, ">approved</target>"]) and copy.count("xmlns") == 1
    assert texts(copy, "xliff") == []


def test_srt_joins_wrapped_lines_and_parts_speakers():
    assert texts(FILM, "srt") == [
        "Die alte Eiche steht <i>am</i> Zaun.",
        "Wer kommt",
        "Der Gärtner",
    ]
    assert translated(FILM, "srt") == FILM


def film(*cues, step=1):
    times = "{0}\n00:00:{1:02},000 --> 00:00:{1:02},900\n{2}\n\n".format
    return "".join(times(number, number * step, cue) for number, cue in enumerate(cues, 1))


@pytest.mark.parametrize(
    ("cues", "translation", "shared"),
    [
        (
            ["Ich sehe einen", "Baum im Garten."],
            "I see the tree in a garden.",
            ["I see the tree", "in a garden."],
        ),
        (
            ["<i>Ich will...</i>", "...nach\nHause."],
            "I want to go.",
            ["<i>I want...</i>", "...to\ngo."],
        ),
        (["Er ist", "da, <b>ja</b>."], "<b>He is here</b> now.", ["<b>He is here</b>", "now."]),
        (["Ich sehe", "den Baum."], "我看见树。", ["我看", "见树。"]),
        (["Na", "also\ngut."], "Fine.", ["Fine.", "Fine."]),
    ],
)
def test_a_sentence_over_two_cues_is_translated_whole_and_shared_out(cues, translation, shared):
    assert len(texts(film(*cues), "srt")) == 1 and len(texts(film(*cues, step=9), "srt")) == 2
    assert translated(film(*cues), "srt", lambda _: translation) == film(*shared)


def test_cues_that_are_no_sentence_stay_apart():
    cues = ["Ja.", "nein", "- doch", "[Tür]", "oh", "ANNA: Hallo", "", "<i></i>", "♪ la la ♪\n♪"]
    assert len(texts(film(*cues), "srt")) == len(cues) + 1
    assert translated(film(*cues), "srt") == film(*cues)
    assert max(map(len, texts(film(*["und so weiter"] * 50), "srt"))) < 300


@pytest.mark.parametrize("times", ["00:03,000 --> 00:04,000", "0:0:05,5 --> 00:00:06.25  X1:1"])
def test_times_come_back_as_they_are(times):
    assert translated(f"{times}\nJa.\n\n", "srt", str.upper) == f"{times}\nJA.\n\n"


@pytest.mark.parametrize("format", SAMPLES)
def test_crlf_and_a_byte_order_mark_are_kept(format):
    saved = "\ufeff" + SAMPLES[format].replace("\n", "\r\n")
    expected = translated(SAMPLES[format], format).replace("\n", "\r\n")
    assert translated(saved, format) == (expected if format == "po" else "\ufeff" + expected)


@pytest.mark.parametrize(
    ("content", "format", "cause"),
    [
        ("Ein Satz.", "po", "line 1"),
        (__file__, "po", "line 1"),
        ('msgid ""\nmsgstr "Language: fr\\n"', "po", "Language is fr"),
        ("<xliff>", "xliff", "line 1"),
        ("<tmx/>", "xliff", "<tmx>"),
        (XLIFF_2.replace('"de"', '"fr"'), "xliff", "srcLang is fr"),
        ("Ein Satz.", "srt", "line 1"),
        (FILM.replace("00:00:04,000", "später"), "srt", "line 7"),
        (FILM.replace("Wer", "wer " * 600), "srt", "Cue 8"),
    ],
    ids=lambda value: value[:12],
)
def test_a_wrong_file_is_refused_with_the_cause(content, format, cause):
    with pytest.raises(DolmetschError, match=cause):
        open_document(content, format, "de", "en")


def test_the_format_goes_by_the_name():
    names = {"a.HTM": "html", "a.md.gz": "markdown", "a.pot": "po", "a.de": "text", "srt": "text"}
    assert {name: choose_format(Path(name), "auto") for name in names} == names
    assert choose_format(None, "auto") == choose_format(Path("a.json"), "text") == "text"
    for name in ("a.docx", "a.json.gz"):
        with pytest.raises(DolmetschError, match="--format text"):
            choose_format(Path(name), "auto")


def test_a_document_is_read_whole_up_to_the_limit(monkeypatch):
    content = "Bäume\r\n".encode("cp1252")
    assert read_document(io.BytesIO(content), "a.md", "cp1252") == "Bäume\r\n"
    monkeypatch.setattr(formats, "MAX_DOCUMENT_CHARACTERS", 6)
    with pytest.raises(DolmetschError, match=r"a\.md is longer than the limit of 6"):
        read_document(io.BytesIO(content), "a.md", "cp1252")


@pytest.mark.parametrize(
    ("comment", "kept"),
    [
        ('#msgid "Alt"\n#msgstr "Old"\n', '# msgstr "Old"'),
        ("#= c-format", "c-format"),
        ("#,fuzzy", "#, fuzzy"),
        ("#no blank", "# no blank"),
        ("#:src/a.c:1", "#: src/a.c:1"),
        ("#.a note", "#. a note"),
    ],
)
def test_every_form_of_comment_that_msgfmt_takes_is_read_and_kept(comment, kept, tmp_path):
    content = f'{comment}\nmsgid "Hund"\nmsgstr "x"\n\nmsgid "Katze"\nmsgstr "cat"\n'
    assert kept in open_document(content, "po", "de", "en").render([])
    (tmp_path / "a.po").write_text(content, encoding="utf-8")
    assert ("cat", "Katze") in dict(read_entries(tmp_path / "a.po", "de", "en"))


@pytest.mark.parametrize(
    ("typed", "written"),
    [
        ('msgid "Katze"\nmsgstr "cat" # "checked"', '# "checked"\nmsgid "Katze"\nmsgstr "cat"\n'),
        ('msgid "Katze"\nmsgstr "c"\n"at"#C:\\xf0', '# C:\\xf0\nmsgid "Katze"\nmsgstr "cat"\n'),
        ('msgid\n"Katze" msgstr"c" "at"', '\nmsgid "Katze"\nmsgstr "cat"\n'),
        ('msgid "Katze"\nmsgstr "cat"\n#.\n# The end', 'msgstr "cat"\n\n#.\n# The end\n'),
        ('msgid "Katze"\nmsgstr "cat"\n#~ msgid "a"\n#~ msgstr "#1" # old', '#~ msgstr "#1"\n'),
    ],
)
def test_strings_and_comments_may_share_a_line(typed, written, tmp_path):
    content = f'msgid "Hund"\nmsgstr "dog"\n\n{typed}\n'
    assert open_document(content, "po", "de", "en").render([]).endswith(written)
    (tmp_path / "a.po").write_text(content, encoding="utf-8")
    assert list(dict(read_entries(tmp_path / "a.po", "de", "en"))) == [
        ("dog", "Hund"),
        ("cat", "Katze"),
    ]


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ('msgid "Hund\nmsgstr ""\n', "line 1 must end with a quotation mark"),
        ('msgid "Katze"\nmsgstr "a cat\n', "line 2 must end with a quotation mark"),
        ('#~ msgid "Katze"\n#~ msgstr "a cat\n', "line 2 must end with a quotation mark"),
        ('#| msgid "Hun\nmsgid "Hund"\nmsgstr ""\n', "line 1 must end with a quotation mark"),
        ('msgid "Katze"\nmsgstr "a cat\\"\n', "line 2 must end with a quotation mark"),
        ('msgid "Hund"\n# a note\nmsgid "Katze"\nmsgstr ""\n', "before line 3 has no msgstr"),
        ('msgid "Hund"\n', "last entry is incomplete"),
        ('\n\nmsgid "Hund" msgstr "" # a note\nmsgid_plural "Hunde" msgstr ""', r"\(line 4\)"),
        ('msgid "B\\344r"\nmsgstr ""\n', "not UTF-8"),
    ],
)
def test_a_catalogue_that_would_lose_text_is_refused(entry, cause):
    with pytest.raises(DolmetschError, match=cause):
        open_document(entry, "po", "de", "en")
