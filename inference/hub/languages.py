"""Which languages a model translates, and how it is told them."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

from inference.hub.tokenizer import HubTokenizer, HubVocabulary
from utils.languages import Direction, base_language, closeness, english_name

# >>fra<< in OPUS-MT, <2fr> in MADLAD's T5, __fr__ in M2M100, and fra_Latn in NLLB.
CODE = r"([a-z]{2,3}(?:[_-]\w+)?)"
LANGUAGE_TOKEN = re.compile(rf">>{CODE}<<|<2{CODE}>|__{CODE}__|([a-z]{{3}}_[A-Z][a-z]{{3}})")


class Languages:
    def __init__(self, config: dict[str, Any], vocabulary: HubVocabulary) -> None:
        self.kind, self.settings = vocabulary.kind, vocabulary.settings
        self.tasks = config.get("task_specific_params") or {}
        self.tokenize = HubTokenizer(vocabulary, is_target=False)
        found = filter(None, map(LANGUAGE_TOKEN.fullmatch, vocabulary.vocab.itos))
        self.tokens = {match[match.lastindex or 0]: match[0] for match in found}  # by their codes

    def stated(self) -> list[Direction]:
        """The directions that the model names. One between many languages names none."""
        tasks = (re.fullmatch(r"translation_(\w+)_to_(\w+)", name) for name in self.tasks)
        if directions := [(task[1], task[2]) for task in tasks if task]:
            return directions
        source, target = (str(self.settings.get(f"{side}_lang")) for side in ("source", "target"))
        if not all(re.fullmatch("[a-z]{2,3}", code) for code in (source, target)) or self.tokens:
            return []
        # A group of languages, such as gem or mul, has a code of three letters too.
        source, target = base_language(source), base_language(target)
        return [(source, target)] if english_name(source) != source and source != "mul" else []

    def token(self, lang: str) -> str | None:
        """The model's token for a language. Its own code wins, and then the usual script."""
        closest = max(self.tokens, key=partial(closeness, lang), default="")
        return self.tokens[closest] if closeness(lang, closest) else None

    def prefix(self, src_lang: str, tgt_lang: str) -> Sequence[str] | None:
        """The tokens that go before a source, or None if the model lacks one of the languages.

        For M2M100 the first is the target's, which its decoder reads in the encoder's place.
        """
        source, target = self.token(src_lang), self.token(tgt_lang)
        if self.kind == "m2m_100":
            return [target, source] if source and target else None
        if self.tokens:
            return [target] if target else None
        if self.kind == "marian":
            return []
        task = self.tasks.get(f"translation_{src_lang}_to_{tgt_lang}", {})
        names = (english_name(base_language(lang)) for lang in (src_lang, tgt_lang))
        return self.tokenize(task.get("prefix") or "translate {} to {}:".format(*names))
