"""Text in, text out: the one path of validation, testing and translate.py."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple, get_args, overload

from config import (
    MAX_BEAM_SIZE,
    MAX_SOURCE_CHARACTERS,
    MAX_SOURCE_TOKENS,
    UNK,
    Engine,
    SearchConfig,
    require,
)
from data.batching import cut_into_batches, pad
from data.text import normalize
from inference.folder import TrainedModel, load_model
from inference.search import beam_search
from inference.unknowns import words_to_copy
from utils.console import log
from utils.devices import choose_device
from utils.errors import DolmetschError

MAX_BATCH_TOKENS = 20_000  # source tokens times beam size; it bounds the search's memory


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

    @overload
    def translate(self, lines: str) -> str: ...  # type: ignore[overload-overlap]
    @overload
    def translate(self, lines: Iterable[str]) -> list[str]: ...
    def translate(self, lines: str | Iterable[str]) -> str | list[str]:
        """The best translation of a sentence, or of each of many."""
        if isinstance(lines, str):
            return self.translate([lines])[0]
        return [best.text for (best,) in self.translate_n_best(lines, 1)]

    def translate_n_best(self, lines: Iterable[str], n_best: int) -> list[list[Translation]]:
        """Each line's `n_best` translations, best first. A blank line has one, which is blank."""
        if isinstance(lines, str):
            raise TypeError("translate_n_best takes a list of lines, not one string")
        require(1 <= n_best <= MAX_BEAM_SIZE, f"--n-best must be from 1 to {MAX_BEAM_SIZE}.")
        search = replace(self.search, beam_size=max(self.search.beam_size, n_best))
        lines = [normalize(line) for line in lines]
        sources = [self._tokenize(line, number) for number, line in enumerate(lines, 1)]
        lengths = [len(tokens) for tokens in sources]
        order = sorted((row for row, n in enumerate(lengths) if n), key=lengths.__getitem__)
        results = [[Translation(line, 0.0)] for line in lines]  # one without tokens is copied
        self.network.eval()
        max_tokens = MAX_BATCH_TOKENS // search.beam_size
        for rows in cut_into_batches(order, lengths, max_tokens, self.batch_size):
            batch = self._translate_batch([sources[row] for row in rows], search, n_best)
            for row, translations in zip(rows, batch, strict=True):
                results[row] = translations
        return results

    def _tokenize(self, line: str, number: int) -> list[str]:
        """A normalised line's tokens, less the characters that would make the model babble."""
        too_long = DolmetschError(
            f"Line {number} is too long: the limits are {MAX_SOURCE_TOKENS} tokens and "
            f"{MAX_SOURCE_CHARACTERS:,} characters. Put each sentence on a line of its own."
        )
        if len(line) > MAX_SOURCE_CHARACTERS:  # first, as spaCy is slow on a long run of signs
            raise too_long
        unseen = self.text.unseen_characters(line)
        tokens = self.text.src_tokenizer("".join(char for char in line if char not in unseen))
        if len(tokens) > MAX_SOURCE_TOKENS:
            raise too_long
        if unseen and tokens:
            listed = "".join(sorted(unseen))
            log.warning(f"Line {number}: leaving out {listed!r}, which the model has never seen.")
        return tokens

    def _translate_batch(
        self, sources: Sequence[list[str]], search: SearchConfig, n_best: int
    ) -> list[list[Translation]]:
        src = pad([self.text.encode_source(tokens) for tokens in sources]).to(self.device)
        banned = [UNK] if self.text.tokens == "subwords" else []  # they can spell anything
        beams = beam_search(self.network, src, **asdict(search), banned=banned)

        found = [(row, best) for row, beam in enumerate(beams) for best in beam[:n_best]]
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
