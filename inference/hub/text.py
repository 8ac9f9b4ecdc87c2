"""A Hugging Face tokenizer as our TextPipeline and ModelText."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from config import BOS, EOS, SPECIALS, UNK, CorpusConfig
from data.masking.lexicon import Lexicon
from data.model_text import ModelText
from data.pipeline import TextPipeline, indices
from inference.hub.languages import Languages
from inference.hub.placeholders import StandInPipeline
from inference.hub.tokenizer import HubTokenizer, HubVocabulary
from utils.errors import DolmetschError
from utils.languages import Direction

LONGEST_SENTENCE = 500  # characters; these models are trained on up to 512 tokens


@dataclass(frozen=True, kw_only=True)
class HubPipeline(StandInPipeline):
    """Its tags go before the source."""

    languages: Languages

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


@dataclass(frozen=True)
class HubText(ModelText):
    """A model between many languages lists no direction, and takes any that it has tokens for."""

    blank: HubPipeline  # without languages

    @staticmethod
    def of(vocabulary: HubVocabulary, config: dict[str, Any]) -> "HubText":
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
            languages=Languages(config, vocabulary),
        )
        text = HubText((), blank)
        return HubText(tuple(text.in_direction(*each) for each in blank.languages.stated()), blank)

    @property
    def default(self) -> TextPipeline:
        return self.blank

    def save(self, folder: Path) -> dict[str, Any]:
        names = "src_lang", "tgt_lang", "tags"
        return {"directions": [{name: getattr(p, name) for name in names} for p in self.pipelines]}

    def reopen(self, folder: Path, stored: Mapping[str, Any]) -> "HubText":
        pipelines = (
            replace(self.blank, **entry | {"tags": tuple(entry["tags"])})
            for entry in stored["directions"]
        )
        return replace(self, pipelines=tuple(pipelines))

    def in_direction(self, src_lang: str, tgt_lang: str) -> HubPipeline:
        prefix = self.blank.languages.prefix(src_lang, tgt_lang)
        if prefix is None:
            raise DolmetschError(
                f"The model cannot translate {src_lang} to {tgt_lang}. Its languages are "
                f"{', '.join(self.blank.languages.tokens)}; set --src-lang and --tgt-lang to match."
            )
        return replace(self.blank, src_lang=src_lang, tgt_lang=tgt_lang, tags=tuple(prefix))

    def offered(self, src_lang: str | None = None, tgt_lang: str | None = None) -> list[Direction]:
        listed, languages = super().offered(src_lang, tgt_lang), self.blank.languages
        if listed or languages.stated() or not (src_lang and tgt_lang):
            return listed
        return [] if languages.prefix(src_lang, tgt_lang) is None else [(src_lang, tgt_lang)]

    def for_direction(
        self, src_lang: str | None = None, tgt_lang: str | None = None
    ) -> TextPipeline:
        is_listed = super().offered(src_lang, tgt_lang) or self.blank.languages.stated()
        if src_lang and tgt_lang and not is_listed:
            return self.in_direction(src_lang, tgt_lang)
        if not self.pipelines:
            raise DolmetschError(
                "The model does not name one pair of languages; give --src-lang and --tgt-lang."
            )
        return super().for_direction(src_lang, tgt_lang)

    def for_fine_tuning(self, direction: Direction) -> TextPipeline:
        """Its vocabulary is kept for any direction."""
        return super().for_fine_tuning(direction) or self.in_direction(*direction)

    def tags_for(self, corpus: CorpusConfig) -> tuple[str, ...]:
        """A corpus's tag is spelled in the tokens that the vocabulary has."""
        spelled = self.blank.src_tokenizer(f"{corpus.tag.strip('<>')}:") if corpus.tag else []
        return *self.in_direction(*corpus.direction).tags, *spelled
