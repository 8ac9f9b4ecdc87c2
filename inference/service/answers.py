"""A request's work, in three scheduled steps: split the texts, search, and build the answers."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import TypeVar

from fastapi import HTTPException

from data.text import BYTES_PER_TOKEN
from inference.documents.formats import open_document
from inference.inspection import Inspection
from inference.request import Request, Translation
from inference.service.languages import Route
from inference.service.protocol import Alignments, Answer, Sentence, SentenceTranslation, Translate
from inference.service.scheduler import Scheduler
from inference.text import preparation
from inference.text.assembly import Candidates
from inference.text.confidence import COPIED
from inference.text.traced import Traced

BATCH_COST = 2_400  # about 20 ordinary sentences at beam size 5
COST_PER_CHARACTER = 2  # for each hypothesis; ordinary text costs half of this or less
ALIGNMENT_COST = 10  # in hypotheses, to put the marks back into one translation
SHORT_CHARACTERS = 500  # handling less text than this is faster than handing it to a thread

Result = TypeVar("Result")


async def answer_all(
    asked: Translate, route: Route, scheduler: Scheduler, max_characters: int
) -> list[Answer]:
    """Answer each text, unless that costs more than `max_characters` of ordinary text could."""
    translator, n_best = route.translator, asked.alternatives + 1
    sizes = [len(content) for content in asked.texts]
    steps = [partial(Text, content, route, asked) for content in asked.texts]
    texts = await run_steps(steps, sizes, scheduler)

    sentences = [sentence for text in texts for sentence in text.sentences]
    beam_size = translator.search.beam_size
    costs = [search_cost(sentence, beam_size, n_best) for sentence in sentences]
    if (share := sum(costs) / (COST_PER_CHARACTER * beam_size * max_characters)) > 1:
        remedy = "Send less text at a time, or ask for fewer alternatives."
        raise HTTPException(413, f"The request needs {share:.1f} times the allowed work. {remedy}")
    options = n_best, asked.alignments or asked.sentences
    searched = iter(await scheduler.map(translator.search_sentences, sentences, costs, *options))

    endings = [partial(text.answer, list(islice(searched, len(text.sentences)))) for text in texts]
    return await run_steps(endings, [size * n_best for size in sizes], scheduler)


async def run_steps(
    steps: Sequence[Callable[[], Result]], characters: Sequence[int], scheduler: Scheduler
) -> list[Result]:
    """Call each of one request's steps. They share no batch, so an error fails only that one."""
    if sum(characters) < SHORT_CHARACTERS:
        return [step() for step in steps]
    return await scheduler.map(lambda batch: [step() for step in batch], steps, characters)


def search_cost(sentence: preparation.Sentence, beam_size: int, n_best: int) -> int:
    """Estimate the work on a sentence. Attention makes it grow faster than the length."""
    tokens = len(sentence.tokens) // (BYTES_PER_TOKEN if sentence.text.is_character_level else 1)
    hypotheses = max(beam_size, n_best) + (ALIGNMENT_COST * n_best if sentence.marks else 0)
    return 1 + hypotheses * (tokens + tokens**2 // 16)


class Text:
    """Plain text is one request to the Translator, and HTML is one for each of its segments."""

    def __init__(self, content: str, route: Route, asked: Translate) -> None:
        self.translator, self.asked, self.left = route.translator, asked, list[str]()
        if asked.format == "html":
            self.document = open_document(content, "html", route.source, route.target)
            requests = self.document.requests
        else:
            requests = [Request(re.sub("\r(?!\n)", "\n", content), route.source, route.target)]
        self.segments = [self.translator.prepare(request) for request in requests]
        self.sentences = [sentence for segment in self.segments for sentence in segment.sentences]

    def answer(self, candidates: Candidates) -> Answer:
        """Return the answer, given the candidates of each of `sentences`."""
        asked, remaining = self.asked, iter(candidates)
        searched = [(part, list(islice(remaining, len(part.sentences)))) for part in self.segments]
        n_best = [self.translator.assemble(*pair, asked.alternatives + 1) for pair in searched]
        best = [ranking[0] for ranking in n_best]
        text, *others = dict.fromkeys(
            self.render([ranking[min(rank, len(ranking) - 1)] for ranking in n_best])
            for rank in range(asked.alternatives + 1)
        )
        answer = summary(text, best, self.left, asked)
        answer.alternatives = others if asked.alternatives else None
        if joined := answer.alignments:
            for inspection in (self.translator.assemble_inspections(*p, 1)[0] for p in searched):
                sources, targets = len(joined.sourceWords), len(joined.words)
                joined.links += [(sources + i, targets + j) for i, j in inspection.alignment]
                joined.sourceWords += inspection.source_words
                joined.words += inspection.words
        if asked.sentences:
            answer.sentences = list(self.describe_sentences(*searched[0], best[0]))
        return answer

    def render(self, translations: Sequence[Translation]) -> str:
        if self.asked.format == "html":
            return self.document.render(translations, warn=self.left.append)
        return translations[0].text

    def describe_sentences(
        self, prepared: preparation.Prepared, candidates: Candidates, whole: Translation
    ) -> Iterator[Sentence]:
        parts = zip(prepared.sentences, candidates, whole.sentence_spans, strict=True)
        for sentence, beam, (source, target) in parts:
            alone = replace(prepared, sentences=[sentence], frames=[Traced.written("")] * 2)
            distinct: dict[str, SentenceTranslation] = {}
            for inspection in self.translator.assemble_inspections(alone, [beam], len(beam)):
                distinct.setdefault(inspection.text, describe_translation(inspection, source[0]))
            yield Sentence(source=source, target=target, translations=[*distinct.values()])


def summary(text: str, parts: Sequence[Translation], notes: list[str], asked: Translate) -> Answer:
    """Return a text's answer, with empty details. Its parts' confidences are weighted by length."""
    size = sum(len(part.text) for part in parts)
    total = sum(part.confidence * len(part.text) for part in parts)
    return Answer(
        translatedText=text,
        confidence=round(total / size, 3) if size else COPIED,
        doubtful=any(part.doubtful for part in parts),
        warnings=list(dict.fromkeys([*(why for part in parts for why in part.warnings), *notes])),
        alternatives=[] if asked.alternatives else None,
        alignments=Alignments() if asked.alignments else None,
        sentences=[] if asked.sentences else None,
    )


def describe_translation(inspection: Inspection, offset: int) -> SentenceTranslation:
    return SentenceTranslation(
        text=inspection.text,
        confidence=round(inspection.translation.confidence, 3),
        doubtful=inspection.translation.doubtful,
        warnings=list(inspection.translation.warnings),
        sourceWords=[(start - offset, end - offset) for start, end in inspection.source_spans],
        words=inspection.spans,
        links=inspection.alignment,
    )
