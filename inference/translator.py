"""Text in, text out: the one path of validation, testing and translate.py."""

import heapq
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple, get_args, overload

from config import (
    MAX_LINE_CHARACTERS,
    UNK,
    Engine,
    SearchConfig,
    check_n_best,
    require,
)
from data.batching import batch_bounds, pad
from data.placeholders import mend, unmask
from data.text import line_too_long, normalize
from inference.folder import TrainedModel, load_model
from inference.search import beam_search, length_limits
from inference.sentences import Sentence, join, readable_tokens, split_line, with_capital
from inference.unknowns import words_to_copy
from utils.devices import choose_device

MAX_BATCH_TOKENS = 20_000  # source tokens times beam size; it bounds the search's memory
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
        model: str | Path | TrainedModel | None = None,
        *,
        device: str = "auto",
        engine: Engine = "auto",
        beam_size: int | None = None,
        length_penalty: float | None = None,
        coverage_penalty: float | None = None,
        batch_size: int = 64,
    ) -> None:
        require(engine in get_args(Engine), f"There is no engine {engine!r}; use auto or torch.")
        require(batch_size >= 1, f"--batch-size cannot be {batch_size}; it must be at least 1.")
        self.device = choose_device(device)
        model = model if isinstance(model, TrainedModel) else load_model(model)
        self.network, self.text = model.network.to(self.device), model.text
        stored = model.search
        self.search = SearchConfig(
            stored.beam_size if beam_size is None else beam_size,
            stored.length_penalty if length_penalty is None else length_penalty,
            stored.length_formula,
            stored.coverage_penalty if coverage_penalty is None else coverage_penalty,
        )
        self.search.check_against(self.network.config)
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
        tokens = {
            masked: readable_tokens(sentence, self.text)
            for masked, sentence in distinct.items()
            if sentence.has_words
        }
        order = sorted(tokens, key=lambda masked: len(tokens[masked]))
        lengths = [len(tokens[masked]) for masked in order]
        self.network.eval()
        max_tokens = MAX_BATCH_TOKENS // search.beam_size
        for start, end in batch_bounds(lengths, max_tokens, self.batch_size):
            batch = order[start:end]
            beams = self._translate_batch([tokens[masked] for masked in batch], search)
            for masked, beam in zip(batch, beams, strict=True):
                if self.text.src_fold_case:
                    beam = [Translation(with_capital(text, masked), score) for text, score in beam]
                found[masked] = with_placeholders_mended(beam, masked)[:n_best]
        return found

    def _translate_batch(
        self, sources: Sequence[list[str]], search: SearchConfig
    ) -> list[list[Translation]]:
        src = pad([self.text.encode_source(tokens) for tokens in sources]).to(self.device)
        banned = [UNK] if self.text.tokens == "subwords" else []  # they can spell anything
        beams = beam_search(self.network, src, **asdict(search), banned=banned)
        limits = length_limits(src).tolist()
        self.cut_short += sum(len(b[0].indices) >= n for b, n in zip(beams, limits, strict=True))

        found = [(row, best) for row, beam in enumerate(beams) for best in beam]
        rows, targets = [row for row, _ in found], [best.indices for _, best in found]
        positions = [self.text.source_positions(sources[row]) for row in rows]
        copies = words_to_copy(self.network, src[rows], positions, targets)
        results: list[list[Translation]] = [[] for _ in sources]
        for (row, best), words in zip(found, copies, strict=True):
            copied = (sources[row][word] for word in words)
            itos = self.text.tgt_vocab.itos
            tokens = [next(copied) if index == UNK else itos[index] for index in best.indices]
            results[row].append(Translation(self.text.tgt_tokenizer.detokenize(tokens), best.score))
        return results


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
