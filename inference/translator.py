"""Text in, text out: the one path of validation, testing and translate.py."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, overload

import inference  # loads torch only when a part of it is used
from config import MAX_LINE_CHARACTERS, Engine, EnginePrecision, SearchConfig, check_n_best, require
from data.placeholders import PLACEHOLDER, mend, unmask
from data.text import line_too_long, normalize
from inference.engine import Request, open_engine
from inference.folder import Description, find_model, read_description
from inference.sentences import Sentence, join, readable_tokens, split_line, with_capital

FAULT_PENALTY = 1.0  # off the score, for each placeholder that is lost, repeated or invented


class Translation(NamedTuple):
    text: str
    score: float


class Translator:
    """Translates with a run's folder, its model/, "pretrained", or a model in memory.

    By default that is the newest finished run, else the bundled model. The beam size and the
    penalties default to those stored with the model.
    """

    def __init__(
        self,
        model: str | Path | inference.TrainedModel | None = None,
        *,
        device: str = "auto",
        engine: Engine = "auto",
        beam_size: int | None = None,
        length_penalty: float | None = None,
        coverage_penalty: float | None = None,
        batch_size: int = 64,
        precision: EnginePrecision = "auto",
        shortlist: bool = False,
    ) -> None:
        require(batch_size >= 1, f"--batch-size cannot be {batch_size}; it must be at least 1.")
        if model is None or isinstance(model, str | Path):
            model = find_model(model)
            shape, self.text, stored = read_description(model)
        else:
            shape, self.text, stored = model.network.config, model.text, model.search
        self.search = SearchConfig(
            stored.beam_size if beam_size is None else beam_size,
            stored.length_penalty if length_penalty is None else length_penalty,
            stored.length_formula,
            stored.coverage_penalty if coverage_penalty is None else coverage_penalty,
        )
        self.search.check_against(shape)
        wanted = Description(shape, self.text, self.search)
        self.engine = open_engine(model, wanted, engine, device, precision, shortlist)
        self.batch_size = batch_size
        self.cut_short = 0  # how many sentences' translations the length limit has ended

    @overload
    def translate(self, lines: str) -> str: ...  # type: ignore[overload-overlap]
    @overload
    def translate(self, lines: Iterable[str]) -> list[str]: ...
    def translate(self, lines: str | Iterable[str]) -> str | list[str]:
        """The best translation of a line, or of each of many."""
        if isinstance(lines, str):
            return self.translate([lines])[0]
        return [best.text for (best,) in self.translate_n_best(lines, 1)]

    def translate_n_best(self, lines: Iterable[str], n_best: int) -> list[list[Translation]]:
        """Each line's `n_best` translations, best first. A line without words has one: itself."""
        if isinstance(lines, str):
            raise TypeError("translate_n_best takes a list of lines, not one string")
        check_n_best(n_best)
        lines = list(lines)
        for number, line in enumerate(lines, 1):
            if len(line) > MAX_LINE_CHARACTERS:
                raise line_too_long(f"Line {number:,}")
        split = [split_line(normalize(line), self.text) for line in lines]
        found = self._translate_sentences([part for parts in split for part in parts], n_best)
        return [joined([found[part.masked] for part in parts], parts, n_best) for parts in split]

    def _translate_sentences(
        self, sentences: Iterable[Sentence], n_best: int
    ) -> dict[str, list[Translation]]:
        """By masked text, so that a sentence which recurs is translated once."""
        search = replace(self.search, beam_size=max(self.search.beam_size, n_best))
        distinct = {sentence.masked: sentence for sentence in sentences}
        found = {masked: [Translation(masked, 0.0)] for masked in distinct}
        requests = {
            # Mending may put any hypothesis of the beam first.
            masked: Request(
                readable_tokens(sentence, self.text),
                search.beam_size if PLACEHOLDER.search(masked) else n_best,
            )
            for masked, sentence in distinct.items()
            if sentence.has_words
        }
        order = sorted(requests, key=lambda masked: len(requests[masked].tokens))
        beams = self.engine.search([requests[masked] for masked in order], search, self.batch_size)
        for masked, beam in zip(order, beams, strict=True):
            self.cut_short += beam[0].is_cut_short
            texts = (self.text.tgt_tokenizer.detokenize(output.tokens) for output in beam)
            if self.text.src_fold_case:
                texts = (with_capital(text, masked) for text in texts)
            translations = map(Translation, texts, (output.score for output in beam))
            found[masked] = with_placeholders_mended(translations, masked)[:n_best]
        return found


def with_placeholders_mended(beam: Iterable[Translation], masked: str) -> list[Translation]:
    """Best first. Those that need no mending are preferred."""
    mended = []
    for text, score in beam:
        text, faults = mend(text, masked)
        mended.append(Translation(text, score - FAULT_PENALTY * faults))
    return sorted(mended, key=lambda translation: -translation.score)


def joined(
    choices: Sequence[list[Translation]], sentences: Sequence[Sentence], n_best: int
) -> list[Translation]:
    """A line's best translations, from those of its sentences. Their scores add up."""
    best = [Translation("", 0.0)]
    for translations, sentence in zip(choices, sentences, strict=True):
        pairs = ((a, b) for i, a in enumerate(best, 1) for b in translations[: n_best // i])
        best = [
            Translation(join(a.text, unmask(b.text, sentence.kept)), a.score + b.score)
            for a, b in heapq.nlargest(n_best, pairs, key=lambda p: p[0].score + p[1].score)
        ]
    return best
