"""A Hugging Face tokenizer as our TextPipeline."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from config import BOS, EOS, SPECIALS, UNK, CorpusConfig
from data.masking.lexicon import Lexicon
from data.masking.placeholders import PLACEHOLDER, PLACEHOLDERS
from data.pipeline import TextPipeline, indices
from inference.hub.languages import Direction, Languages
from inference.hub.tokenizer import HubTokenizer, HubVocabulary
from utils.errors import DolmetschError

LONGEST_SENTENCE = 500  # characters; these models are trained on up to 512 tokens
# A pretrained model knows no placeholders, but copies a word such as X1.
STAND_INS = {placeholder: f"X{n}" for n, placeholder in enumerate(PLACEHOLDERS, 1)}
# It does translate years, dates and ordinals, which must therefore stay in sight: 1970s, 4th, 3.
PLAIN_NUMBERS = re.compile(r"(?:\d{1,4}[a-z]{0,2}\.?(?:,? |-|$)){1,3}")


@dataclass(frozen=True, kw_only=True)
class HubPipeline(TextPipeline):
    """Its tags go before the source. A model that names no direction has an empty `src_lang`."""

    languages: Languages
    is_open: bool  # whether it takes directions that it does not list

    @staticmethod
    def of(vocabulary: HubVocabulary, config: dict[str, Any]) -> "HubPipeline":
        languages = Languages(config, vocabulary)
        blank = HubPipeline(
            "",
            "",
            HubTokenizer(vocabulary, is_target=False),
            HubTokenizer(vocabulary, is_target=True),
            vocabulary.vocab,
            vocabulary.vocab,
            lexicon=Lexicon(longest=LONGEST_SENTENCE),
            capitalizes=False,  # it has learned that by itself
            max_tokens=config.get("max_position_embeddings", TextPipeline.max_tokens),
            languages=languages,
            is_open=not languages.stated(),
        )
        stated = [{"src_lang": src, "tgt_lang": tgt} for src, tgt in languages.stated()]
        return blank.reopen(Path(), {"directions": stated}) if stated else blank

    def save(self, folder: Path) -> dict[str, Any]:
        names = "src_lang", "tgt_lang", "tags"
        directions = (
            {name: getattr(each, name) for name in names} for each in (self, *self.others)
        )
        return {"directions": list(directions)}

    def reopen(self, folder: Path, stored: Mapping[str, Any]) -> "HubPipeline":
        directions = []
        for entry in stored["directions"]:
            own = self.in_direction(entry["src_lang"], entry["tgt_lang"])
            directions.append(replace(own, tags=tuple(entry.get("tags", own.tags))))
        return replace(directions[0], others=tuple(directions[1:]))

    def in_direction(self, src_lang: str, tgt_lang: str) -> "HubPipeline":
        prefix = self.languages.prefix(src_lang, tgt_lang)
        if prefix is None:
            raise DolmetschError(
                f"The model cannot translate {src_lang} to {tgt_lang}. Its languages are "
                f"{', '.join(self.languages.tokens)}; set --src-lang and --tgt-lang to match."
            )
        return replace(self, src_lang=src_lang, tgt_lang=tgt_lang, tags=tuple(prefix), others=())

    @property
    def directions(self) -> list[Direction]:
        return super().directions if self.src_lang else []

    def offered(self, src_lang: str | None = None, tgt_lang: str | None = None) -> list[Direction]:
        listed = super().offered(src_lang, tgt_lang)
        if listed or not (self.is_open and src_lang and tgt_lang):
            return listed
        return [] if self.languages.prefix(src_lang, tgt_lang) is None else [(src_lang, tgt_lang)]

    def for_direction(
        self, src_lang: str | None = None, tgt_lang: str | None = None
    ) -> TextPipeline:
        if self.is_open and src_lang and tgt_lang and (src_lang, tgt_lang) not in self.directions:
            return self.in_direction(src_lang, tgt_lang)
        if not self.directions:
            raise DolmetschError(
                "The model does not name one pair of languages; give --src-lang and --tgt-lang."
            )
        return super().for_direction(src_lang, tgt_lang)

    def for_fine_tuning(self, src_lang: str, tgt_lang: str) -> TextPipeline:
        """Its vocabulary is kept for any direction."""
        return super().for_fine_tuning(src_lang, tgt_lang) or self.in_direction(src_lang, tgt_lang)

    def tags_for(self, corpus: CorpusConfig) -> tuple[str, ...]:
        """A corpus's tag is spelled in the tokens that the vocabulary has."""
        own = self.in_direction(corpus.src_lang, corpus.tgt_lang).tags
        return (*own, *self.src_tokenizer(f"{corpus.tag.strip('<>')}:")) if corpus.tag else own

    @property
    def tokens(self) -> str:
        return "subwords"

    @property
    def banned(self) -> list[int]:
        return []

    @property
    def decoder_tags(self) -> int:
        return 1 if self.languages.kind == "m2m_100" else 0

    def unseen_characters(self, text: str) -> set[str]:
        others = {char for char in set(text) if char != " " and char not in self.src_vocab}
        return {char for char in others if SPECIALS[UNK] in self.src_tokenizer(char)}

    def reads_unmasked(self, span: str) -> bool:
        is_plain = PLAIN_NUMBERS.fullmatch(span) and not self.unseen_characters(span)
        return bool(is_plain) or self.is_one_token(span)

    def spell_placeholders(self, masked: str) -> str:
        return PLACEHOLDER.sub(lambda found: STAND_INS[found[0]], masked)

    def find_placeholders(self, written: str, masked: str) -> str:
        for placeholder in PLACEHOLDER.findall(masked):
            written = re.sub(rf"(?<![A-Z]){STAND_INS[placeholder]}(?!\d)", placeholder, written)
        return written

    def encode_source(self, tokens: Sequence[str]) -> list[int]:
        return self.checked([*indices([*self.tags, *tokens], self.src_vocab), EOS])

    def source_positions(self, tokens: Sequence[str]) -> list[int]:
        return list(range(len(self.tags), len(self.tags) + len(tokens)))

    def encode_target(self, tokens: Sequence[str]) -> list[int]:
        return self.checked([BOS, *indices(tokens, self.tgt_vocab), EOS])

    def checked(self, encoded: list[int]) -> list[int]:
        if len(encoded) > self.max_tokens:
            raise DolmetschError(
                f"A sentence has {len(encoded):,} tokens, but the model has only "
                f"{self.max_tokens:,} positions. Split it or, in training, lower --max-characters."
            )
        return encoded
