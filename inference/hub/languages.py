"""Which languages a model translates, and how it is told them."""

import re
from functools import partial
from typing import Any

from config import require
from inference.hub.vocabulary import HubTokenizer, HubVocabulary
from utils import languages
from utils.languages import base_language, closeness, parse_language, same_language


class Languages:
    def __init__(self, config: dict[str, Any], vocabulary: HubVocabulary) -> None:
        self.family, self.tokenizer = vocabulary.family, HubTokenizer(vocabulary, is_target=False)
        self.pattern = re.compile(self.family.tag.format(f"({self.family.code})"))
        matches = filter(None, map(self.pattern.fullmatch, vocabulary.vocab.itos))
        self.tags = {match[1]: match[0] for match in matches}  # by their codes
        self.is_prompted = bool(self.family.prompt and not self.tags)
        self.prompts = {
            (task[1], task[2]): settings.get("prefix")
            for name, settings in (config.get("task_specific_params") or {}).items()
            if (task := re.fullmatch(r"translation_(\w+)_to_(\w+)", name))
        }
        # Marian's tokenizer names each side's one language, or a group, which has no script.
        source = getattr(vocabulary.tokenizer, "source_lang", "")
        target = getattr(vocabulary.tokenizer, "target_lang", "")
        if forced := vocabulary.token_of.get(config.get("forced_bos_token_id") or -1):  # mBART
            target = next((code for code, tag in self.tags.items() if tag == forced), target)
        self.source = usual_code(source) if source and parse_language(source).script else None
        is_fixed = target and (parse_language(target).script or not self.tags)
        self.target = usual_code(target) if is_fixed else None
        # The directions that the model names. One between many languages names none.
        self.stated = [(self.source, self.target)] if self.source and self.target else self.prompts

    def tag(self, lang: str) -> str | None:
        """The model's token for a language. Its own code wins, and then the usual script."""
        closest = max(self.tags, key=partial(closeness, lang), default="")
        return self.tags[closest] if closeness(lang, closest) else None

    def translates(self, src_lang: str, tgt_lang: str) -> bool:
        """Whether each language has a tag, or is that of its side, if the side has only one."""
        target = self.target if self.family.tags_both else None  # another's tags overrule it
        fixed = ((self.source, src_lang), (target, tgt_lang))
        fits = all(same_language(stated, lang) for stated, lang in fixed if stated)
        return fits and not self.lacking(src_lang, tgt_lang)

    def lacking(self, src_lang: str, tgt_lang: str) -> list[str]:
        """Those of a direction's languages for which the model needs a tag, and has none."""
        if self.family.tags_both:
            return [lang for lang in (src_lang, tgt_lang) if not self.tag(lang)]
        is_implied = same_language(self.target, tgt_lang) if self.target else not self.tags
        return [] if is_implied or self.tag(tgt_lang) else [tgt_lang]

    def new_tag(self, lang: str) -> str:
        """A token in the manner of the model's others: >>hch<<, __hch__ or hch_Latn."""
        scripted = f"{base_language(lang)}_{parse_language(lang).script.title() or 'XX'}"
        tags = map(self.family.tag.format, (lang.replace("-", "_"), scripted))
        tag = next(filter(self.pattern.fullmatch, tags), "")
        require(tag, f"The model lacks {lang}; to add it, give a code of two or three letters.")
        return tag

    def prefix(self, src_lang: str, tgt_lang: str) -> tuple[str, ...]:
        """The tokens that go before a source. Of two tags, the decoder reads the first."""
        if self.family.tags_both:
            return tuple(filter(None, map(self.tag, (tgt_lang, src_lang))))
        if not self.is_prompted:  # as text, which gives MADLAD's tag a blank before it
            return self.tokenizer.prefix(self.tag(tgt_lang) or "")
        stated = languages.fitting_directions(self.prompts, src_lang, tgt_lang)
        names = (languages.english_name(base_language(lang)) for lang in (src_lang, tgt_lang))
        prompt = self.prompts[stated[0]] if stated else None
        return self.tokenizer.prefix(prompt or self.family.prompt.format(*names))


def usual_code(code: str) -> str:
    """de for deu, but no wider language's code for a variety such as twi."""
    return base_language(code) if closeness(code, base_language(code)) >= languages.EQUAL else code
