"""Which of the served models and directions a request means."""

import re
from collections.abc import Sequence
from functools import partial
from html import unescape
from typing import NamedTuple

from fastapi import HTTPException

from config import require
from data.masking.lexicon import WORD
from inference.request import Request
from inference.service.protocol import Detection, Language, ServedDirection
from inference.text.language_id import LONGEST_SAMPLE, Guess, can_identify, identify
from inference.translator import Translator
from utils.languages import OTHER_REGION, closeness, english_name, fitting_directions

TAG = re.compile(r"</?[A-Za-z][^<>]*>")


class Route(NamedTuple):
    source: str
    target: str
    translator: Translator


def routes_of(translators: Sequence[Translator]) -> list[Route]:
    """Give each direction its model. Of several, that is the one whose default direction it is."""
    routes = []
    for direction in dict.fromkeys(pair for each in translators for pair in each.directions):
        able = [each for each in translators if direction in each.directions]
        chosen = [each for each in able if each.directions[0] == direction] or able
        require(
            len(chosen) == 1,
            f"Two models translate {' to '.join(direction)}; serve one for each direction.",
        )
        routes.append(Route(*direction, chosen[0]))
    return routes


class Languages:
    def __init__(self, translators: Sequence[Translator]) -> None:
        self.routes = routes_of(translators)
        directions = [route[:2] for route in self.routes]
        self.pairs = [
            ServedDirection(
                source=source,
                target=target,
                trainedOn=translator.models[0].about.get("trained_on"),
                example=translator.models[0].about.get("examples", {}).get(source),
            )
            for source, target, translator in self.routes
        ]
        self.listed = [
            Language(
                code=code,
                name=english_name(code),
                targets=[target for source, target in directions if source == code],
            )
            for code in dict.fromkeys(code for direction in directions for code in direction)
        ]

    def find(self, source: str, target: str) -> Route:
        """Return the route whose languages are closest to these."""
        by_direction = {route[:2]: route for route in self.routes}
        fitting = fitting_directions(by_direction, source, target, least=OTHER_REGION)
        if not fitting:
            raise self.unsupported(f"{source!r:.40} to {target!r:.40}")
        return by_direction[fitting[0]]

    def choose(self, text: str, target: str) -> tuple[Route | None, Detection]:
        """Return the route for a text of unknown language, or None if it needs no translation."""
        routes = [route for route in self.routes if closeness(target, route.target)]
        if not routes:
            raise self.unsupported(f"Translating into {target!r:.40}")
        guess = guess_language(text, routes)
        if any(closeness(guess.language, route.source) for route in routes):
            return self.find(guess.language, target), self.as_detection(guess)
        if closeness(guess.language, target):
            return None, self.as_detection(guess)
        known = guess_by_lexicon(text, routes)
        if guess.is_reliable and known.confidence < 0.5:  # the identifier errs on short texts
            raise self.unsupported(f"The text seems to be {english_name(guess.language)}, which")
        return self.find(known.language, target), self.as_detection(known)

    def detect(self, text: str) -> Detection:
        return self.as_detection(guess_language(text, self.routes))

    def as_detection(self, guess: Guess) -> Detection:
        """Spell a served language as /languages does, since clients look it up there."""
        codes = [each.code for each in self.listed if closeness(guess.language, each.code)]
        code = max(codes, key=partial(closeness, guess.language), default=guess.language)
        return Detection(language=code, confidence=round(100 * guess.confidence, 1))

    def unsupported(self, what: str) -> HTTPException:
        offered = ", ".join(f"{route.source} to {route.target}" for route in self.routes)
        return HTTPException(400, f"{what} is not supported; there is {offered}.")


def sample_of(texts: Sequence[str]) -> str:
    """Return the start of a request's texts, without HTML's markup, to tell their language by."""
    return unescape(TAG.sub(" ", " ".join(texts)))[:LONGEST_SAMPLE]


def guess_language(text: str, routes: Sequence[Route]) -> Guess:
    """Ask the identifier, and the models' lexicons where it is unsure or lacks their language."""
    guess, known = identify(text), guess_by_lexicon(text, routes)
    if guess and guess.is_reliable and can_identify(known.language):
        return guess
    return known if known.is_reliable or not guess else guess


def guess_by_lexicon(text: str, routes: Sequence[Route]) -> Guess:
    """Return the source language whose model knows most of the words, with their share."""
    words = [word for word in WORD.findall(text) if word.isalpha()]
    shares = {}
    for source, target, translator in routes:
        lexicon = translator.pipeline_for(Request("", source, target)).lexicon
        shares[source] = sum(word in lexicon for word in words) / max(len(words), 1)
    best = max(shares, key=shares.__getitem__)
    return Guess(best, shares[best], is_reliable=shares[best] > 0.7)
