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


class Noun(NamedTuple):
    gender: str
    singular: Phrase
    plural: Phrase


class Verb(NamedTuple):
    singular: Phrase
    plural: Phrase  # in both languages, the infinitive too


BEINGS = [
    Noun("m", Phrase("Mann", "man"), Phrase("Männer", "men")),
    Noun("m", Phrase("Hund", "dog"), Phrase("Hunde", "dogs")),
    Noun("m", Phrase("Koch", "cook"), Phrase("Köche", "cooks")),
    Noun("m", Phrase("Lehrer", "teacher"), Phrase("Lehrer", "teachers")),
    Noun("f", Phrase("Frau", "woman"), Phrase("Frauen", "women")),
    Noun("f", Phrase("Katze", "cat"), Phrase("Katzen", "cats")),
    Noun("f", Phrase("Ärztin", "doctor"), Phrase("Ärztinnen", "doctors")),
    Noun("n", Phrase("Kind", "child"), Phrase("Kinder", "children")),
    Noun("n", Phrase("Mädchen", "girl"), Phrase("Mädchen", "girls")),
    Noun("n", Phrase("Pferd", "horse"), Phrase("Pferde", "horses")),
]
THINGS = [
    Noun("m", Phrase("Ball", "ball"), Phrase("Bälle", "balls")),
    Noun("m", Phrase("Apfel", "apple"), Phrase("Äpfel", "apples")),
    Noun("m", Phrase("Hut", "hat"), Phrase("Hüte", "hats")),
    Noun("f", Phrase("Blume", "flower"), Phrase("Blumen", "flowers")),
    Noun("f", Phrase("Tasche", "bag"), Phrase("Taschen", "bags")),
    Noun("n", Phrase("Buch", "book"), Phrase("Bücher", "books")),
    Noun("n", Phrase("Ei", "egg"), Phrase("Eier", "eggs")),
]
VERBS = [
    Verb(Phrase("sieht", "sees"), Phrase("sehen", "see")),
    Verb(Phrase("sucht", "seeks"), Phrase("suchen", "seek")),
    Verb(Phrase("findet", "finds"), Phrase("finden", "find")),
    Verb(Phrase("trägt", "carries"), Phrase("tragen", "carry")),
    Verb(Phrase("kauft", "buys"), Phrase("kaufen", "buy")),
    Verb(Phrase("malt", "paints"), Phrase("malen", "paint")),
    Verb(Phrase("fängt", "catches"), Phrase("fangen", "catch")),
]
MODALS = [
    Verb(Phrase("will", "wants to"), Phrase("wollen", "want to")),
    Verb(Phrase("kann", "can"), Phrase("können", "can")),
    Verb(Phrase("muss", "has to"), Phrase("müssen", "have to")),
]
ADJECTIVES = [
    Phrase("jung", "young"),
    Phrase("alt", "old"),
    Phrase("klein", "small"),
    Phrase("groß", "big"),
    Phrase("schön", "beautiful"),
    Phrase("braun", "brown"),
]
ADVERBS = [
    Phrase("heute", "today"),
    Phrase("jetzt", "now"),
    Phrase("draußen", "outside"),
    Phrase("im Park", "in the park"),
    Phrase("am Strand", "on the beach"),
]
NUMBERS = [Phrase("zwei", "two"), Phrase("drei", "three"), Phrase("vier", "four")]
NOTHING = Phrase("", "")

# The German article and the adjective's ending. Only the masculine has its own accusative.
DEFINITE = {
    "m": ("der", "e"),
    "m accusative": ("den", "en"),
    "f": ("die", "e"),
    "n": ("das", "e"),
    "plural": ("die", "en"),
}
INDEFINITE = {
    "m": ("ein", "er"),
    "m accusative": ("einen", "en"),
    "f": ("eine", "e"),
    "n": ("ein", "es"),
}


def words(*parts: str) -> str:
    return " ".join(part for part in parts if part)


def noun_phrase(rng: random.Random, noun: Noun, plural: bool, accusative: bool) -> Phrase:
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
    inflected = adjective.de and adjective.de + ending
    return Phrase(words(determiner.de, inflected, head.de), words(determiner.en, english))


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
