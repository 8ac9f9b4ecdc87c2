"""Surnames that are also words: Koch is a cook, but not after Herr or Anna.

The lists are model-written, and hold only what a corpus's lexicon cannot tell.
"""

from collections.abc import Iterator

import regex

from data.masking.lexicon import Lexicon
from data.masking.placeholders import Span, is_name
from utils.languages import base_language


def words_in(text: str) -> frozenset[str]:
    return frozenset(text.split())


TITLES = words_in("""
    Herr Herrn Frau Fräulein Familie Doktor Professor Professorin Dr. Prof. Hr. Fr. Mr Mr. Mrs Mrs.
    Ms Ms. Miss Sir Dr Doctor Monsieur Madame Mme Mlle Señor Señora Sr. Sra. Signor Signora
""")
FIRST_NAMES = words_in("""
    Alexander Alice Andrea Andreas Angela Anja Anna Anne Barbara Ben Bernd Birgit Bob Brigitte
    Carlos Charles Charlotte Christian Christina Christine Claudia Daniel David Dieter Elisabeth
    Elizabeth Emily Emma Erika Eva Felix Florian Frank Franz Friedrich Fritz Georg George Gerhard
    Hannah Hans Harry Heike Heinrich Heinz Helga Helmut Henry Ingrid Jack James Jan Jana Jane Jean
    Jennifer Jens Jim Joe Johann Johanna Johannes John Jonas Josef José Juan Julia Jürgen Karin Karl
    Katharina Katrin Klaus Laura Lea Lena Leon Linda Lisa Lukas Manfred Maria Marie Markus Martin
    Martina Mary Matthias Max Mia Michael Mike Monika Nicole Nina Olaf Oliver Otto Paul Paula Peter
    Petra Philipp Pierre Ralf Renate Richard Robert Sabine Sandra Sara Sarah Sebastian Simon Sophie
    Stefan Stefanie Susan Susanne Sven Thomas Tim Tobias Tom Ursula Uwe Walter Werner Wilhelm
    William Wolfgang
""")
# German gives every noun a capital, so there a word after a first name may be the verb's object.
GERMAN_SURNAMES = words_in("""
    Adler Bach Bauer Baum Bäcker Becker Berg Busch Engel Fischer Fuchs Graf Hahn Jäger Kaiser
    Kaufmann Keller Koch König Krüger Löwe Mann Meister Metzger Müller Richter Ritter Sänger Schäfer
    Schmied Schneider Schuster Sommer Stein Sturm Vogel Wagner Weber Winter Wolf Zimmermann
""")
GERMAN_PRONOUN = regex.compile(r"Sie|Ih[rn]\w*|D(?:u|ir|ich|ein\w*)")
# Ends where a German noun phrase has begun: after an article, and any adjectives.
AFTER_ARTICLE = regex.compile(
    r"(?ri)\b(?:d(?:e[mnrs]|ie|as)|(?:[kmds]?ein|ihr|unser|eur|dies|jede?|jen)(?:e[mnrs]?)?"
    r"|[aiu]m|vom|zu[mr]|beim|ins)(?-i:(?:,? \p{Ll}{1,30}e[nrs]?){0,3}) "
)
CAPITALIZED_PAIR = regex.compile(
    r"\b(\p{Lu}\p{Ll}{1,40}\.?) ((?:v[ao]n )?\p{Lu}\p{Ll}{1,40}(?:-\p{Lu}\p{Ll}+)?)\b"
)


def find_names(text: str, lang: str, lexicon: Lexicon) -> Iterator[Span]:
    """Find each surname that follows a title, and each first name with its surname."""
    is_german, name_start = base_language(lang) == "de", -1
    is_title_case = not any(map(str.islower, text.split()))
    for match in CAPITALIZED_PAIR.finditer(text, overlapped=True):
        first, second = match.groups()
        is_known = first in TITLES or first in FIRST_NAMES
        is_title = first in TITLES
        if (first[-1] == "." and not is_title) or second in TITLES or f"{second}." in TITLES:
            continue
        if not is_known and (is_title_case or not is_name(first, lexicon, after_name=False)):
            continue
        if is_german and not is_german_name(match, lexicon, match.start() in (0, name_start)):
            continue
        name_start = match.start(2)
        yield match.span(2) if is_title else match.span()


def is_german_name(match: regex.Match[str], lexicon: Lexicon, is_first: bool) -> bool:
    """Tell `Frau Koch` and `Anna Vogel` from `gibt der Frau Blumen` and `hat Anna Hunger`."""
    first, second = match.groups()
    if GERMAN_PRONOUN.fullmatch(second):
        return False
    is_surname = second in GERMAN_SURNAMES
    if is_surname and (first in FIRST_NAMES or first in TITLES):
        return True
    if first[-1] != "." and AFTER_ARTICLE.match(match.string, 0, match.start()):
        return False
    if is_surname or first in TITLES or lexicon.is_lower(second):
        return True
    # Only one phrase can precede the verb, so two nouns that open a sentence belong together.
    return is_first and first in FIRST_NAMES
