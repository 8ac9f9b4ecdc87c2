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
from inference.text.preparation import Prepared, Sentence, end_of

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
    read = [
        (candidate.sentence, candidate.output)
        for beam in candidates
        for candidate in beam
        if candidate.output
    ]
    pairs = [(s.text.encode_source(s.tokens), s.text.encode_target(o.tokens)) for s, o in read]
    scored = iter(engine.log_probabilities(pairs))
    return [
        [
            candidate._replace(log_probabilities=next(scored)) if candidate.output else candidate
            for candidate in beam
        ]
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
        inspection.alignment.extend(
            (len(inspection.source_words) + int(weights.argmax()), len(inspection.words) + row)
            for row, weights in enumerate(links.weights())
            if weights.size
        )
        for start, end in links.source_words:
            inspection.source_words.append(source.cut(start, end).full_text(objects))
            last = end_of(source.origins[end - 1], prepared.request, prepared.markup)
            inspection.source_spans.append((source.origins[start], last))
        characters = character_spans(candidate, offset)
        for start, end in links.words:
            inspection.words.append(target.cut(start, end).full_text(objects))
            inspection.spans.append((characters[start][0], characters[end - 1][1]))
        if candidate.output:
            inspection.sentences.append(
                as_step(sentence, candidate.output, candidate.log_probabilities)
            )
    attends = all(step.attention for step in inspection.sentences)
    return inspection._replace(alignment=sorted(inspection.alignment) if attends else [])


def character_spans(candidate: Candidate, offset: int) -> list[Span]:
    """Return where each character of a candidate's plain text stands in the whole translation."""
    sentence, marked = candidate.sentence, candidate.marked
    marks = set(sentence.marks)
    edges = list(accumulate(map(len, marked.expanded(sentence.markup.objects)), initial=offset))
    is_mark = (
        origin in marks and char != " "
        for char, origin in zip(marked.text, marked.origins, strict=True)
    )
    return [(edges[at], edges[at + 1]) for at, mark in enumerate(is_mark) if not mark]


def as_step(sentence: Sentence, output: Output, log_probabilities: Sequence[float]) -> Step:
    text, objects, end = sentence.text, sentence.markup.objects, SPECIALS[EOS]
    kept = [sentence.plain.cut(*span).full_text(objects) for span in sentence.kept]
    source_tokens = [shown(token, kept) for token in sentence.tokens]
    columns = text.source_positions(sentence.tokens)
    if text.src_eos:
        source_tokens, columns = [*source_tokens, end], [*columns, -1]
    return Step(
        source_tokens,
        [*(shown(token, sentence.arriving) for token in written_tokens(output, sentence)), end],
        list(map(math.exp, log_probabilities)),
        None if output.attention is None else output.attention[:, columns].tolist(),
    )


def shown(token: str, kept: Sequence[str]) -> str:
    """Return a token with its placeholder's text, or with ? for one that the model invented."""
    texts = dict(zip(PLACEHOLDERS, kept, strict=False))
    return PLACEHOLDER.sub(lambda match: texts.get(match[0], "?"), token)
