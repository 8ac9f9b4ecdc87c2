"""Phrases that a translation repeats although its source does not, and cutting them out."""

import regex

PHRASE = 3  # words
TERM = 10  # letters; one word of the source may become a phrase if it has as many
GROWTH = 1.5  # a translation may repeat this many words for each that its source does
END, EDGES = regex.compile(r"\p{P}*$"), regex.compile(r"^\p{P}+|\p{P}+$")
# A syllable four times in a row, anything longer three times, or two words twice.
STUTTER = regex.compile(r"(?=\p{L})(?|(.{2,3})\1{3,}|(.{4,30}?)\1{2,}|\m(\S+ \S+ )\1+)")


def without_loops(translation: str, source: str) -> str:
    """Return a translation less what it repeats beyond its source."""
    given, words = source.split(), translation.split()
    allowed = GROWTH * len(repeated(given, 2) | repeated_terms(given))
    if not (allowed or STUTTER.search(source)):
        words = STUTTER.sub(r"\1", f"{translation} ").split()
    while len(places := repeated(words, PHRASE)) > allowed:
        ending = END.search(words[-1])
        words = [word for at, word in enumerate(words) if at not in places]
        words[-1] = END.sub("", words[-1]) + (ending[0] if ending else "")
    return " ".join(words) if words != translation.split() else translation


def bare(words: list[str]) -> list[str]:
    return [EDGES.sub("", word).casefold() for word in words]


def repeated(words: list[str], size: int) -> set[int]:
    """Return the places of the words in those phrases of this size that have come before."""
    keys, seen, places = bare(words), set(), set[int]()
    for at in range(len(words) - size + 1):
        if (phrase := tuple(keys[at : at + size])) in seen:
            places.update(range(at, at + size))
        seen.add(phrase)
    return places


def repeated_terms(words: list[str]) -> set[int]:
    """The same for a word that is long, an acronym or said twice. It counts as two words."""
    keys = bare(words)
    found = (
        at
        for at in repeated(words, 1)
        if len(keys[at]) >= TERM or words[at][:2].isupper() or keys[at] == keys[at - 1]
    )
    return {place for at in found for place in (at - 1, at)}
