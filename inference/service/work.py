"""A request's work, in three scheduled steps: split the texts, search, and build the answers."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from typing import TypeVar

from fastapi import HTTPException

from inference.service.answers import Text
from inference.service.languages import Route
from inference.service.protocol import Answer, Translate
from inference.service.scheduler import Scheduler
from inference.text.preparation import Sentence

BATCH_COST = 2_400  # about 20 ordinary sentences at beam size 5
COST_PER_CHARACTER = 2  # for each hypothesis; ordinary text costs half of this or less
ALIGNMENT_COST = 10  # in hypotheses, to put the marks back into one translation
SHORT_CHARACTERS = 500  # handling less text than this is faster than handing it to a thread

Result = TypeVar("Result")


def search_cost(sentence: Sentence, beam_size: int, n_best: int) -> int:
    """Estimate the work on a sentence. Attention makes it grow faster than the length."""
    tokens, hypotheses = len(sentence.tokens), max(beam_size, n_best)
    if sentence.marks:
        hypotheses += ALIGNMENT_COST * n_best
    return 1 + hypotheses * (tokens + tokens**2 // 16)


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
        raise HTTPException(
            413,
            f"The request needs {share:.1f} times the work that one may take. "
            "Send less text at a time, or ask for fewer alternatives.",
        )
    inspect = asked.alignments or asked.sentences
    found = iter(
        await scheduler.map(translator.search_sentences, sentences, costs, n_best, inspect)
    )

    endings = [partial(text.answer, list(islice(found, len(text.sentences)))) for text in texts]
    return await run_steps(endings, [size * n_best for size in sizes], scheduler)


async def run_steps(
    steps: Sequence[Callable[[], Result]], characters: Sequence[int], scheduler: Scheduler
) -> list[Result]:
    """Call each of one request's steps. They share no batch, so an error fails only that one."""

    def call_each(batch: Sequence[Callable[[], Result]]) -> list[Result]:
        return [step() for step in batch]

    if sum(characters) < SHORT_CHARACTERS:
        return call_each(steps)
    return await scheduler.map(call_each, steps, characters)
