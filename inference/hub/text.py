"""A Hugging Face tokenizer as our TextPipeline and ModelText."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from textwrap import shorten
from typing import Any

from config import BOS, EOS, CorpusConfig, require
from data.masking.lexicon import LONGEST_WORD, Lexicon
from data.model_text import ModelText
from data.pipeline import TextPipeline, indices
from inference.hub.languages import Languages
from inference.hub.vocabulary import HubTokenizer, HubVocabulary
from utils.errors import DolmetschError
from utils.languages import Code, Direction, fitting_directions

LONGEST_SENTENCE = 500  # characters; these models are trained on up to 512 tokens
LISTED = 100  # characters of a list in a message


class StandInPipeline(TextPipeline):
    """A pretrained model copies numbers and acronyms by itself, and a word such as X1 too."""

    def copies(self, text: str) -> bool:
        return len(text) <= LONGEST_WORD and not self.unseen_characters(text)

    @property
    def stand_ins(self) -> list[str]:
        return [f"X{number}" for number in range(1, 9)]


@dataclass(frozen=True, kw_only=True)
class HubPipeline(StandInPipeline):
    """Its tags go before the source."""

    languages: Languages

    @property
    def banned(self) -> list[int]:
        return []

    @property
    def decoder_tags(self) -> int:
        return int(self.languages.family.tags_both)

    def in_direction(self, src_lang: str, tgt_lang: str) -> "HubPipeline":
        tags = self.languages.prefix(src_lang, tgt_lang)
        return replace(self, src_lang=src_lang, tgt_lang=tgt_lang, tags=tags)

    def unseen_characters(self, text: str) -> set[str]:
        others = {char for char in set(text) if char not in self.src_vocab}
        return set(filter(self.languages.tokenizer.lacks, others))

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
    def of(vocabulary: HubVocabulary, config: dict[str, Any], saved: dict[str, Any]) -> "HubText":
        """Return the model's text handling, with any directions that `save` has returned."""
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
        text = HubText(tuple(blank.in_direction(*pair) for pair in blank.languages.stated), blank)
        return text.reopen(Path(), saved) if saved else text

    @property
    def default(self) -> TextPipeline:
        return self.blank

    def save(self, folder: Path) -> dict[str, Any]:
        names = "src_lang", "tgt_lang", "tags", "length_ratio"
        return {"directions": [{name: getattr(p, name) for name in names} for p in self.pipelines]}

    def reopen(self, folder: Path, stored: Mapping[str, Any]) -> "HubText":
        entries = (entry | {"tags": tuple(entry["tags"])} for entry in stored["directions"])
        pipelines = (replace(self.blank, **entry) for entry in entries)
        return replace(self, pipelines=tuple(pipelines))

    def offered(self, src_lang: Code = None, tgt_lang: Code = None) -> list[Direction]:
        languages = self.blank.languages
        listed = [  # but a variety that has a tag of its own does not get its language's
            direction
            for direction in fitting_directions(self.directions, src_lang, tgt_lang)
            if languages.tag(tgt_lang or direction[1]) == languages.tag(direction[1])
            and languages.tag(src_lang or direction[0]) == languages.tag(direction[0])
        ]
        source, target = src_lang or languages.source, tgt_lang or languages.target
        if listed or not (source and target) or (languages.is_prompted and self.pipelines):
            return listed
        return [(source, target)] if languages.translates(source, target) else []

    def for_direction(self, src_lang: Code = None, tgt_lang: Code = None) -> TextPipeline:
        languages = self.blank.languages
        if offered := self.offered(src_lang, tgt_lang):
            return self.for_fine_tuning(offered[0])
        if self.pipelines and not languages.tags:
            return super().for_direction(src_lang, tgt_lang)  # which lists them
        cause = "The model does not name this pair of languages"
        require(src_lang and tgt_lang, f"{cause}; give --src-lang and --tgt-lang.")
        targets = shorten(", ".join(filter(None, [languages.target, *languages.tags])), LISTED)
        raise DolmetschError(
            f"The model cannot translate {src_lang} to {tgt_lang}, only from "
            f"{languages.source or 'its languages'} to {targets}. Check the codes, or teach it "
            "a new language with train.py --init-from."
        )

    def for_fine_tuning(self, direction: Direction) -> TextPipeline:
        """Its vocabulary is kept for any direction."""
        listed = (pipeline for pipeline in self.pipelines if pipeline.direction == direction)
        return next(listed, None) or self.blank.in_direction(*direction)

    def tags_for(self, corpus: CorpusConfig) -> tuple[str, ...]:
        """A corpus's tag is spelled in the tokens that the vocabulary has."""
        languages = self.blank.languages
        spelled = languages.tokenizer.prefix(f"{corpus.tag.strip('<>')}:" if corpus.tag else "")
        return *languages.prefix(*corpus.direction), *spelled
