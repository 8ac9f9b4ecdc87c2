"""Which of the served models and directions a request means."""

import re
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

from fastapi import HTTPException

from config import require
from data.masking.lexicon import WORD
from inference.documents.html import read_text
from inference.request import Request
from inference.service.protocol import Detection, Language, ServedDirection
from inference.translator import Translator
from utils.language_id import LONGEST_SAMPLE, Guess, can_identify, identify
from utils.languages import OTHER_REGION, closeness, english_name, fitting_directions

TAG = re.compile(r"</?[A-Za-z][^<>]*>")


class Route(NamedTuple):
    source: str
    target: str
    translator: Translator


def routes_of(translators: Sequence[Translator]) -> list[Route]:
    """Give each direction its model. Of several, that is the one whose default direction it is."""
    routes = []
    for direction in dict.fromkeys(chain(*(translator.directions for translator in translators))):
        able = [translator for translator in translators if direction in translator.directions]
        chosen = [other for other in able if other.directions[0] == direction] or able
        cause = f"Two models translate {' to '.join(direction)}"
        require(len(chosen) == 1, f"{cause}; serve one for each direction.")
        routes.append(Route(*direction, chosen[0]))
    return routes


class Languages:
    def __init__(self, translators: Sequence[Translator]) -> None:
        self.routes = {route[:2]: route for route in routes_of(translators)}
        self.pairs, self.listed = list[ServedDirection](), list[Language]()
        for source, target, translator in self.routes.values():
            about = translator.models[0].about
            data, example = about.get("trained_on"), about.get("examples", {}).get(source)
            pair = ServedDirection(source=source, target=target, trainedOn=data, example=example)
            self.pairs.append(pair)
        for code in dict.fromkeys(code for direction in self.routes for code in direction):
            targets = [target for source, target in self.routes if source == code]
            self.listed.append(Language(code=code, name=english_name(code), targets=targets))

    def find(self, source: str, target: str) -> Route:
        """Return the route whose languages are closest to these."""
        if fitting := fitting_directions(self.routes, source, target, least=OTHER_REGION):
            return self.routes[fitting[0]]
        raise self.unsupported(f"{source!r:.40} to {target!r:.40}")

    def routes_into(self, target: str) -> list[Route]:
        return [route for route in self.routes.values() if closeness(target, route.target)]

    def choose(self, texts: Sequence[str], target: str) -> tuple[Route | None, Detection]:
        """Return the route for texts of unknown language, or None if they need no translation."""
        routes = self.routes_into(target)
        if not routes:
            raise self.unsupported(f"Translating into {target!r:.40}")
        guess, known = guess_language(texts, routes)
        if any(closeness(guess.language, route.source) for route in routes):
            return self.find(guess.language, target), self.as_detection(guess)
        if closeness(guess.language, target):
            return None, self.as_detection(guess)
        if guess.is_reliable and known.confidence < 0.5:  # the identifier errs on short texts
            raise self.unsupported(f"The text seems to be {english_name(guess.language)}, which")
        return self.find(known.language, target), self.as_detection(known)

    def is_clearly_source(self, text: str, target: str) -> bool:
        """Whether a text is surely in a language that is translated into `target`."""
        routes = self.routes_into(target)
        guess, _ = guess_language([text], routes)
        return guess.is_reliable and any(closeness(guess.language, r.source) for r in routes)

    def detect(self, texts: Sequence[str]) -> Detection:
        return self.as_detection(guess_language(texts, self.routes.values())[0])

    def as_detection(self, guess: Guess) -> Detection:
        """Spell a served language as /languages does, since clients look it up there."""
        codes = [listed.code for listed in self.listed if closeness(guess.language, listed.code)]
        code = max(codes, key=partial(closeness, guess.language), default=guess.language)
        return Detection(language=code, confidence=round(100 * guess.confidence, 1))

    def unsupported(self, what: str) -> HTTPException:
        offered = ", ".join(map(" to ".join, self.routes))
        return HTTPException(400, f"{what} is not supported; there is {offered}.")


def guess_language(texts: Sequence[str], routes: Iterable[Route]) -> tuple[Guess, Guess]:
    """Return the likeliest language, and the source language whose model knows most of the words.

    The second decides where the identifier is unsure, or lacks that language.
    """
    text = read_text(TAG.sub(" ", " ".join(texts)))[:LONGEST_SAMPLE]
    words, shares = [word for word in WORD.findall(text) if word.isalpha()], {}
    for source, target, translator in routes:
        lexicon = translator.pipeline_for(Request("", source, target)).lexicon
        shares[source] = sum(word in lexicon for word in words) / max(len(words), 1)
    guess = identify(text)
    guessed = guess.language if guess else ""  # it decides between equal shares
    best = max(shares, key=lambda code: (shares[code], closeness(guessed, code)))
    known = Guess(best, shares[best], is_reliable=shares[best] > 0.7)
    if guess and guess.is_reliable and can_identify(best):
        return guess, known
    return known if known.is_reliable or not guess else guess, known
