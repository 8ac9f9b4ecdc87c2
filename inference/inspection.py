"""A translation seen from inside: its tokens' probabilities, its attention, and its word links."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from config import EOS, SPECIALS
from data.masking.placeholders import PLACEHOLDER, PLACEHOLDERS, Span
from inference.engines.interface import AnyEngine, Output
from inference.request import Translation
from inference.text.assembly import Candidates
from inference.text.candidates import Candidate, written_tokens
from inference.text.preparation import Prepared, end_of

Link = tuple[int, int]  # a source word's position, and a target word's


class Step(NamedTuple):
    """One sentence as the model saw it, with a placeholder shown as what it stands for."""

    source_tokens: list[str]  # in the text's order, and then any <EOS>
    tokens: list[str]  # with the <EOS>
    probabilities: list[float]
    attention: list[list[float]] | None  # a row for each token, a column for each source token


class Inspection(NamedTuple):
    """A translation with its details. Marks and frames are not among its words."""

    text: str
    score: float
    sentences: list[Step]  # those that the model translated
    source_words: list[str]
    words: list[str]
    alignment: list[Link]  # empty for a model without attention
    source_spans: list[Span]  # where each of `source_words` stands in the text as it was given
    spans: list[Span]  # where each of `words` stands in `text`
    translation: Translation  # with the confidence, the warnings and the sentences' spans


def with_probabilities(candidates: Candidates, engine: AnyEngine) -> list[list[Candidate]]:
    """Add the log-probabilities of each candidate's tokens."""
    read = [(c.sentence, c.output) for beam in candidates for c in beam if c.output]
    pairs = [(s.text.encode_source(s.tokens), s.text.encode_target(o.tokens)) for s, o in read]
    scored = iter(engine.log_probabilities(pairs))
    return [
        [c._replace(log_probabilities=next(scored)) if c.output else c for c in beam]
        for beam in candidates
    ]


def inspect(prepared: Prepared, chosen: Sequence[Candidate], whole: Translation) -> Inspection:
    """Gather the details of a translation that was joined from these candidates."""
    from inference.text.word_alignment import Aligner  # it loads numpy

    inspection = Inspection(whole.text, whole.score, [], [], [], [], [], [], whole)
    objects = prepared.markup.objects
    for candidate, (_, (offset, _)) in zip(chosen, whole.sentence_spans, strict=True):
        sentence, links = candidate.sentence, Aligner(candidate)
        source, target = sentence.plain, candidate.plain
        first, first_word = len(inspection.source_words), len(inspection.words)
        for row, weights in enumerate(links.weights() if links.source_words else ()):
            inspection.alignment.append((first + int(weights.argmax()), first_word + row))
        for start, end in links.source_words:
            inspection.source_words.append(source.cut(start, end).full_text(objects))
            last = end_of(source.origins[end - 1], prepared.request, prepared.markup)
            inspection.source_spans.append((source.origins[start], last))
        characters = character_spans(candidate, offset)
        for start, end in links.words:
            inspection.words.append(target.cut(start, end).full_text(objects))
            inspection.spans.append((characters[start][0], characters[end - 1][1]))
        if candidate.output:
            inspection.sentences.append(as_step(candidate, candidate.output))
    attends = all(step.attention for step in inspection.sentences)
    return inspection._replace(alignment=sorted(inspection.alignment) if attends else [])


def character_spans(candidate: Candidate, offset: int) -> list[Span]:
    """Return where each character of a candidate's plain text stands in the whole translation."""
    sentence, marked = candidate.sentence, candidate.marked
    marks = set(sentence.marks)
    edges = list(accumulate(map(len, marked.expanded(sentence.markup.objects)), initial=offset))
    characters = enumerate(zip(marked.text, marked.origins, strict=True))
    places = (at for at, (char, origin) in characters if char == " " or origin not in marks)
    return [(edges[at], edges[at + 1]) for at in places]


def as_step(candidate: Candidate, output: Output) -> Step:
    sentence, text, end = candidate.sentence, candidate.sentence.text, SPECIALS[EOS]
    kept = [sentence.plain.cut(*span).full_text(sentence.markup.objects) for span in sentence.kept]
    source_tokens = [shown(token, kept) for token in sentence.tokens] + [end] * text.src_eos
    columns = text.source_positions(sentence.tokens) + [-1] * text.src_eos
    tokens = [shown(token, sentence.arriving) for token in written_tokens(output, sentence)]
    weights = None if output.attention is None else output.attention[:, columns].tolist()
    probabilities = list(map(math.exp, candidate.log_probabilities))
    return Step(source_tokens, [*tokens, end], probabilities, weights)


def shown(token: str, kept: Sequence[str]) -> str:
    """Return a token with its placeholder's text, or with ? for one that the model invented."""
    texts = dict(zip(PLACEHOLDERS, kept, strict=False))
    return PLACEHOLDER.sub(lambda match: texts.get(match[0], "?"), token)
