"""Which language a text is in, by py3langid (Lui and Baldwin, 2012), which knows about 140."""

import math
import threading
from functools import cache
from threading import Lock
from typing import Any, NamedTuple

from utils.languages import base_language, same_language

LONGEST_SAMPLE = 10_000  # characters
FAINT, RELIABLE = 0.1, 0.5  # probabilities; above the second, about 1 sentence in 1,000 is wrong
CLOSE_CALL = 0.2  # of the likeliest language's probability
TINY = 1e-30  # a probability may be rounded to 0
LOADING = Lock()


class Guess(NamedTuple):
    language: str  # a code such as de
    confidence: float
    is_reliable: bool  # a guess at a few words is not


def identifier() -> Any:
    with LOADING:  # or each of several threads would load it
        return load_identifier()


@cache  # it takes most of a second
def load_identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def load_identifier_meanwhile() -> None:
    """Load it on another core, for a caller that has other work to do first."""
    threading.Thread(target=identifier).start()


def identify(text: str, expected: str | None = None) -> Guess | None:
    """Return a text's likeliest language, or None if there is no sign of any.

    A close call goes to the `expected` language.
    """
    ranked = identifier().rank(text[:LONGEST_SAMPLE])
    close = [guess for guess in ranked if guess[1] >= CLOSE_CALL * ranked[0][1]]
    code, share = next((c for c in close if expected and same_language(c[0], expected)), ranked[0])
    if ranked[0][1] < FAINT or code == "zxx":  # ISO's code for what is no language
        return None
    return Guess(base_language(code), share, share > RELIABLE)


def log_odds(text: str, lang: str, other: str) -> float:
    """Return how much likelier a text is to be in `lang` than in `other`, as a logarithm."""
    shares = dict(identifier().rank(text[:LONGEST_SAMPLE]))
    first, second = (sum(shares[label] for label in labels_of(code)) for code in (lang, other))
    return math.log((first + TINY) / (second + TINY))


def can_identify(lang: str) -> bool:
    return bool(labels_of(lang))


@cache
def labels_of(lang: str) -> list[str]:
    """Return the identifier's codes for a language."""
    return [label for label in identifier().labels if same_language(label, lang)]
