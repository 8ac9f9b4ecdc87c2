"""Translation by the model alone: tokenize, search, copy unknown words, detokenize.

`--raw` and each epoch's validation use only this. `Translator` adds the handling of real text
around it: sentence splitting, markup, numbers and names.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from config import SPECIALS, UNK, SearchConfig
from data.masking.placeholders import PLACEHOLDER
from data.pipeline import TextPipeline
from inference.engines.interface import Output, Query, Searcher
from utils.errors import DolmetschError

MAX_SCORED_TOKENS = 2_000
MAX_RAW_CHARACTERS = 20 * MAX_SCORED_TOKENS


@dataclass(frozen=True)
class PlainTranslator:
    """Translates each line as one sentence, with no rules around the model."""

    text: TextPipeline  # the tokenizers and vocabularies of one direction
    engine: Searcher  # runs the beam search, as in `TorchEngine([model], "cpu")`
    search: SearchConfig = field(default_factory=SearchConfig)
    batch_size: int | None = None

    def translate(self, lines: Iterable[str]) -> list[str]:
        """Return the best translation of each line. An empty line gives an empty one."""
        return [translation for translation, _ in self.translate_with_outputs(lines)]

    def translate_with_outputs(self, lines: Iterable[str]) -> list[tuple[str, Output | None]]:
        """Return each line's translation, and the hypothesis that it was made from."""
        lines = list(lines)
        sources = [tokenize(line, self.text) for line in lines]
        queries = [make_query(tokens, self.text) for tokens in sources]
        non_empty = [query for query, tokens in zip(queries, sources, strict=True) if tokens]
        beams = dict(self.beams(non_empty))

        results: list[tuple[str, Output | None]] = []
        for line, tokens, query in zip(lines, sources, queries, strict=True):
            if tokens:
                best = beams[query][0]
                results.append((as_text(best, line, tokens, self.text), best))
            else:
                results.append(("", None))
        return results

    def beams(self, queries: Iterable[Query]) -> Iterator[tuple[Query, list[Output]]]:
        """Search each distinct query once, shortest first, so that batches need little padding."""
        distinct = dict.fromkeys(queries)
        ordered = sorted(distinct, key=lambda query: len(query.source))
        beams = self.engine.search(ordered, self.search, self.batch_size) if ordered else []
        return zip(ordered, beams, strict=True)


def tokenize(line: str, text: TextPipeline) -> list[str]:
    """Return a line's tokens. A line that would take minutes to search is refused."""
    tokens = text.source_tokens(line[:MAX_RAW_CHARACTERS])
    if len(line) > MAX_RAW_CHARACTERS or len(tokens) > MAX_SCORED_TOKENS:
        raise DolmetschError(
            f"The line that begins {line[:40]!r} is over --raw's limit of {MAX_SCORED_TOKENS:,} "
            "tokens; split it, or leave out --raw."
        )
    return tokens


def make_query(tokens: Sequence[str], text: TextPipeline) -> Query:
    """Return the search's input: the source's indices, and the translation's length limit."""
    indices = tuple(text.encode_source(tokens))
    return Query(indices, text.length_limit(len(indices)))


def as_text(output: Output, line: str, source: Sequence[str], text: TextPipeline) -> str:
    """Turn a hypothesis into the translation of `line`, whose tokens are `source`."""
    tokens = with_unknowns_copied(output, source, text)
    translation = text.tgt_tokenizer.detokenize(tokens)
    if text.src_fold_case:  # such a model cannot see whether its source begins with a capital
        translation = with_first_capital(translation, line.strip(), text)
    return PLACEHOLDER.sub("", translation)  # a model may write one although it has read none


def with_unknowns_copied(output: Output, source: Sequence[str], text: TextPipeline) -> list[str]:
    """Replace each <UNK> by the source word that it attends to most (Jean et al., 2015).

    An unknown target word usually translates an unknown source word, so those are preferred. A word
    is copied twice only if no other is left. A model without attention copies them in order.
    """
    if SPECIALS[UNK] not in output.tokens or not text.is_word_level:
        return output.tokens
    words = range(len(source))
    indices = text.encode_source(source)
    columns = text.source_positions(source)  # each word's place among the indices
    copied: set[int] = set()
    tokens = list(output.tokens)
    for position, token in enumerate(output.tokens):
        if token != SPECIALS[UNK]:
            continue
        weights = [0] * len(indices) if output.attention is None else output.attention[position]
        uncopied = [word for word in words if word not in copied]
        candidates = uncopied or words
        unknown = [word for word in candidates if indices[columns[word]] == UNK]
        chosen = max(unknown or candidates, key=lambda word: weights[columns[word]])
        copied.add(chosen)
        tokens[position] = source[chosen]
    return tokens


def with_first_capital(translation: str, line: str, text: TextPipeline) -> str:
    """Begin with a capital if the source does, provided that the corpus's targets do so."""
    is_lower = translation[:2].islower()  # unlike iPhone
    if is_lower and line[:1].isupper() and text.capitalizes:
        return translation[0].title() + translation[1:]
    return translation


def within_limit(line: str, text: TextPipeline) -> str:
    """Shorten a line to the limit, so that one overlong validation line does not stop a run."""
    line = line[:MAX_RAW_CHARACTERS]
    while len(line) > MAX_SCORED_TOKENS // 5 and len(text.source_tokens(line)) > MAX_SCORED_TOKENS:
        line = line[: len(line) // 2]
    return line
