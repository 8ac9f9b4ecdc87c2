"""A synthetic German-English corpus from a small seeded grammar.

It cannot be translated word by word. German articles and adjectives agree in gender, number
and case; the verb comes second, so a leading adverb puts the subject after it; and the verb
goes last after a modal and in a clause with `weil`:

    Heute will der alte Mann einen Ball kaufen, weil die Kinder den Hund sehen.
    The old man wants to buy a ball today, because the children see the dog.
"""

import random
from itertools import accumulate, pairwise
from typing import NamedTuple

from data.corpora.corpus import Corpus, Split

SEED = 1
SIZES = (3000, 200, 200)  # training, validation, test


class Phrase(NamedTuple):
    de: str
    en: str


class Word(NamedTuple):
    singular: Phrase
    plural: Phrase  # of a verb, it is the infinitive too
    gender: str = ""


def phrases(text: str) -> list[Phrase]:
    """Read a list such as "jung=young, alt=old"."""
    return [Phrase(*entry.strip().split("=")) for entry in text.split(",")]


def inflected(singulars: str, plurals: str, gender: str = "") -> list[Word]:
    forms = zip(phrases(singulars), phrases(plurals), strict=True)
    return [Word(singular, plural, gender) for singular, plural in forms]


BEINGS = [
    *inflected("Mann=man, Hund=dog, Koch=cook", "Männer=men, Hunde=dogs, Köche=cooks", "m"),
    *inflected("Lehrer=teacher", "Lehrer=teachers", "m"),
    *inflected("Frau=woman, Katze=cat", "Frauen=women, Katzen=cats", "f"),
    *inflected("Ärztin=doctor", "Ärztinnen=doctors", "f"),
    *inflected("Kind=child, Mädchen=girl", "Kinder=children, Mädchen=girls", "n"),
    *inflected("Pferd=horse", "Pferde=horses", "n"),
]
THINGS = [
    *inflected("Ball=ball, Apfel=apple, Hut=hat", "Bälle=balls, Äpfel=apples, Hüte=hats", "m"),
    *inflected("Blume=flower, Tasche=bag", "Blumen=flowers, Taschen=bags", "f"),
    *inflected("Buch=book, Ei=egg", "Bücher=books, Eier=eggs", "n"),
]
VERBS = inflected(
    "sieht=sees, sucht=seeks, findet=finds, trägt=carries, kauft=buys, malt=paints, fängt=catches",
    "sehen=see, suchen=seek, finden=find, tragen=carry, kaufen=buy, malen=paint, fangen=catch",
)
MODALS = inflected("will=wants to, kann=can", "wollen=want to, können=can")
MODALS += inflected("muss=has to", "müssen=have to")
ADJECTIVES = phrases("jung=young, alt=old, klein=small, groß=big, schön=beautiful, braun=brown")
ADVERBS = phrases("heute=today, jetzt=now, draußen=outside")
ADVERBS += phrases("im Park=in the park, am Strand=on the beach")
NUMBERS = phrases("zwei=two, drei=three, vier=four")
NOTHING = Phrase("", "")

# The German article and the adjective's ending. Only the masculine has its own accusative.
DEFINITE = {"m": ("der", "e"), "f": ("die", "e"), "n": ("das", "e"), "plural": ("die", "en")}
INDEFINITE = {"m": ("ein", "er"), "f": ("eine", "e"), "n": ("ein", "es")}
DEFINITE["m accusative"], INDEFINITE["m accusative"] = ("den", "en"), ("einen", "en")


def words(*parts: str) -> str:
    return " ".join(part for part in parts if part)


def noun_phrase(rng: random.Random, noun: Word, plural: bool, accusative: bool) -> Phrase:
    head = noun.plural if plural else noun.singular
    adjective = rng.choice(ADJECTIVES) if rng.random() < 0.4 else NOTHING
    english = words(adjective.en, head.en)
    form = "m accusative" if accusative and noun.gender == "m" else noun.gender
    if rng.random() < 0.5:
        article, ending = DEFINITE["plural" if plural else form]
        determiner = Phrase(article, "the")
    elif plural:
        determiner, ending = rng.choice(NUMBERS), "e"
    else:
        article, ending = INDEFINITE[form]
        determiner = Phrase(article, "an" if english[0] in "aeiou" else "a")
    german = words(determiner.de, adjective.de and adjective.de + ending, head.de)
    return Phrase(german, words(determiner.en, english))


def clause(rng: random.Random, subordinate: bool) -> Phrase:
    plural = rng.random() < 0.4
    subject = noun_phrase(rng, rng.choice(BEINGS), plural, accusative=False)
    thing = noun_phrase(rng, rng.choice(BEINGS + THINGS), rng.random() < 0.3, accusative=True)
    adverb = rng.choice(ADVERBS) if rng.random() < 0.4 else NOTHING
    verb, infinitive = rng.choice(VERBS), NOTHING
    if rng.random() < 0.3:
        verb, infinitive = rng.choice(MODALS), verb.plural
    finite = verb.plural if plural else verb.singular

    if subordinate:
        german = words(subject.de, adverb.de, thing.de, infinitive.de, finite.de)
    elif adverb.de and rng.random() < 0.5:
        german = words(adverb.de, finite.de, subject.de, thing.de, infinitive.de)
    else:
        german = words(subject.de, finite.de, adverb.de, thing.de, infinitive.de)
    return Phrase(german, words(subject.en, finite.en, infinitive.en, thing.en, adverb.en))


def sentence(rng: random.Random) -> Phrase:
    german, english = clause(rng, subordinate=False)
    if rng.random() < 0.15:
        reason = clause(rng, subordinate=True)
        german, english = f"{german}, weil {reason.de}", f"{english}, because {reason.en}"
    return Phrase(*(f"{text[0].upper()}{text[1:]}." for text in (german, english)))


def load_sample(src_lang: str = "de", tgt_lang: str = "en") -> Corpus:
    """Generate the corpus from a fixed seed. No sentence, in either language, occurs twice."""
    rng = random.Random(SEED)
    by_english: dict[str, Phrase] = {}
    while len(by_english) < sum(SIZES):
        pair = sentence(rng)
        by_english[pair.en] = pair
    pairs = list(by_english.values())
    rng.shuffle(pairs)
    sources, targets = ([getattr(pair, lang) for pair in pairs] for lang in (src_lang, tgt_lang))
    parts = (slice(*bounds) for bounds in pairwise(accumulate(SIZES, initial=0)))
    train, val, test = (Split(sources[part], targets[part]) for part in parts)
    return Corpus(train, val, test)
