"""Which of the served models a request means."""

from collections.abc import Sequence
from typing import Any

from fastapi import HTTPException

from config import require
from data.masking.lexicon import WORD
from inference.translator import Translator
from utils.languages import base_language, english_name, is_variant


class Languages:
    def __init__(self, translators: Sequence[Translator]) -> None:
        self.pairs: dict[tuple[str, str], Translator] = {}
        for translator in translators:
            pair = translator.text.src_lang, translator.text.tgt_lang
            require(
                self.pairs.setdefault(pair, translator) is translator,
                f"Two models translate {' to '.join(pair)}; serve one for each pair of languages.",
            )

    def listed(self) -> list[dict[str, Any]]:
        codes = dict.fromkeys(code for pair in self.pairs for code in pair)
        return [
            {
                "code": code,
                "name": english_name(code),
                "targets": [target for source, target in self.pairs if source == code],
            }
            for code in codes
        ]

    def fitting(self, source: str, target: str) -> list[Translator]:
        """All that translate into `target` if the source is auto, else the one that fits best."""
        into = [pair for pair in self.pairs if closeness(target, pair[1])]
        into.sort(key=lambda pair: -closeness(target, pair[1]))
        if source != "auto":
            fits = (pair for pair in into if closeness(source, pair[0]))
            into = sorted(fits, key=lambda pair: -closeness(source, pair[0]))[:1]
        if not into:
            offered = ", ".join(map(" to ".join, self.pairs))
            raise HTTPException(
                400, f"{source!r:.40} to {target!r:.40} is not supported; there is {offered}."
            )
        return [self.pairs[pair] for pair in into]


def closeness(asked: str, offered: str) -> int:
    """For de-DE, the model of de-DE is best, then that of de, and then that of de-AT."""
    is_akin = base_language(asked) == base_language(offered)
    return is_akin + is_variant(asked, offered) + is_variant(offered, asked)


def detect(text: str, translators: Sequence[Translator]) -> tuple[Translator, dict[str, Any]]:
    """The model that knows most of the words. The confidence is their share, in percent."""
    words = [word for word in WORD.findall(text) if word.isalpha()]
    known = [sum(word in each.text.lexicon for word in words) for each in translators]
    best = translators[known.index(max(known))]
    confidence = round(100 * max(known) / max(len(words), 1), 1)
    return best, {"confidence": confidence, "language": best.text.src_lang}
