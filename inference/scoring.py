"""Scoring given translations instead of searching for them (--score)."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from config import EOS, SPECIALS, SearchConfig
from data.masking.lexicon import Lexicon
from data.pipeline import TextPipeline
from data.text import normalize
from inference.engines.choice import Engines
from inference.engines.interface import Query
from inference.plain import MAX_RAW_CHARACTERS, MAX_SCORED_TOKENS
from inference.text.masked_sentence import masked_pair
from utils.errors import DolmetschError


class PairScore(NamedTuple):
    score: float  # as the search would give it
    log_probability: float
    tokens: list[str]  # the target's, and <EOS>
    log_probabilities: list[float]


def score_pairs(
    pairs: Sequence[tuple[str, str, TextPipeline]],
    lexicons: Mapping[str, Lexicon],
    engines: Engines,
    search: SearchConfig,
    raw: bool,
) -> list[PairScore]:
    """Score each source and target, read by the pipeline of their direction, in fp32."""
    encoded, targets = [], []
    for source, target, text in pairs:
        read, written = tokenized_pair(source, target, text, lexicons.get(text.tgt_lang), raw)
        encoded.append((text.encode_source(read), text.encode_target(written)))
        targets.append([*written, SPECIALS[EOS]])
    engine = engines.exact_for([Query(tuple(source), len(target)) for source, target in encoded])
    return [
        PairScore(forced.score, sum(forced.log_probabilities), tokens, forced.log_probabilities)
        for tokens, forced in zip(targets, engine.force(encoded, search), strict=True)
    ]


def tokenized_pair(
    source: str, target: str, text: TextPipeline, target_lexicon: Lexicon | None, raw: bool
) -> tuple[list[str], list[str]]:
    if max(len(source), len(target)) <= MAX_RAW_CHARACTERS:
        if raw:
            pair = text.source_tokens(source), text.tgt_tokenizer(target)
        else:
            pair = masked_pair(normalize(source), normalize(target), text, target_lexicon)
        if max(map(len, pair)) <= MAX_SCORED_TOKENS:
            return pair
    cause = (
        f"The pair that begins {source[:40]!r} is over the limit of {MAX_SCORED_TOKENS:,} tokens"
    )
    raise DolmetschError(f"{cause} for each side; score its sentences one by one.")
