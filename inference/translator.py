"""Text in, text out: the one path of validation, testing, the commands and the service."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, overload

from config import (
    EOS,
    MAX_BEAM_SIZE,
    MAX_LINE_CHARACTERS,
    MAX_SCORED_TOKENS,
    SPECIALS,
    Engine,
    EnginePrecision,
    SamplingConfig,
    SearchConfig,
    check_n_best,
    require,
)
from data.masking.glossary import Glossary
from data.masking.placeholders import PLACEHOLDER
from data.text import line_too_long, normalize
from inference.candidates import (
    Candidate,
    Choice,
    as_candidates,
    best_choices,
    by_agreement,
    drawn_choices,
)
from inference.engines.interface import Request, open_engine
from inference.folder import Description, check_ensemble, find_model, read_description
from inference.inspection import Inspection, inspect
from inference.sentences import Sentence, masked_pair, readable_tokens, split_line
from utils.errors import DolmetschError

if TYPE_CHECKING:  # these load torch
    from inference.engines.torch_engine import TorchEngine
    from inference.trained import TrainedModel

    Model = str | Path | TrainedModel


class Translation(NamedTuple):
    text: str
    score: float


class PairScore(NamedTuple):
    score: float  # as the search would give it
    log_probability: float
    tokens: list[str]  # the target's, and <EOS>
    log_probabilities: list[float]


class Translator:
    """Translates with a run's folder, its model/, "pretrained", or a model in memory.

    By default that is the newest finished run, else the bundled model. A list is an ensemble.
    The beam size and the penalties default to those stored with the (first) model.
    """

    def __init__(
        self,
        model: Model | Sequence[Model] | None = None,
        *,
        device: str = "auto",
        engine: Engine = "auto",
        beam_size: int | None = None,
        length_penalty: float | None = None,
        coverage_penalty: float | None = None,
        batch_size: int = 64,
        precision: EnginePrecision = "auto",
        shortlist: bool = False,
        glossary: str | Path | Mapping[str, str] | None = None,
        glossary_encoding: str = "utf-8",
        sampling: SamplingConfig | None = None,
        mbr: int | None = None,
    ) -> None:
        require(batch_size >= 1, f"--batch-size cannot be {batch_size}; it must be at least 1.")
        require(
            mbr is None or 2 <= mbr <= MAX_BEAM_SIZE, f"--mbr must be from 2 to {MAX_BEAM_SIZE}."
        )
        given = model if isinstance(model, Sequence) and not isinstance(model, str) else [model]
        self.models = [
            find_model(each) if each is None or isinstance(each, str | Path) else each
            for each in given or [None]
        ]
        members = list(map(describe, self.models))
        self.names = [str(m) if isinstance(m, Path) else "a model in memory" for m in self.models]
        check_ensemble(self.names, [member.text for member in members])
        shape, self.text, stored = members[0]
        self.search = SearchConfig(
            stored.beam_size if beam_size is None else beam_size,
            stored.length_penalty if length_penalty is None else length_penalty,
            stored.length_formula,
            stored.coverage_penalty if coverage_penalty is None else coverage_penalty,
        )
        self.search.check_against(shape)
        self.attends = any(member.shape.attends for member in members)
        if isinstance(glossary, str | Path):
            langs = self.text.src_lang, self.text.tgt_lang
            self.glossary = Glossary.read(Path(glossary), *langs, glossary_encoding)
        else:
            self.glossary = Glossary((glossary or {}).items())
        wanted = Description(shape, self.text, self.search)
        self.engine = open_engine(
            self.models, wanted, engine, device, precision, shortlist, sampling
        )
        self.batch_size, self.sampling, self.mbr = batch_size, sampling, mbr
        self.cut_short = 0  # how many sentences' translations the length limit has ended
        self._numbers = count()  # of the sentences that are sampled

    def describe(self) -> str:
        langs = f"{self.text.src_lang} to {self.text.tgt_lang}"
        return f"{langs}, on {self.engine.name}, with {' and '.join(self.names)}"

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
        found = self._choices(normalized(lines), n_best)
        return [[Translation(choice.text, choice.score) for choice in own] for own in found]

    def inspect(self, lines: Iterable[str], n_best: int = 1) -> list[list[Inspection]]:
        """The same translations, with their tokens' probabilities, attention and word links."""
        lines = normalized(lines)
        found = self._choices(lines, n_best)
        pairs = [
            (readable_tokens(sentence.masked, self.text), candidate.output.written)
            for choices in found
            for choice in choices
            for sentence, candidate in choice.parts
            if candidate.output
        ]
        readings = iter(self._torch.force(pairs, self.search))
        return [
            [inspect(line, choice, readings, self.text) for choice in choices]
            for line, choices in zip(lines, found, strict=True)
        ]

    def score(self, sources: Iterable[str], targets: Iterable[str]) -> list[PairScore]:
        """How likely the model finds each target, given its source. A line is read as a whole."""
        sources, targets = normalized(sources), normalized(targets)
        require(len(sources) == len(targets), f"{len(sources)} sources for {len(targets)} targets")
        pairs = [masked_pair(*pair, self.text) for pair in zip(sources, targets, strict=True)]
        for source, pair in zip(sources, pairs, strict=True):
            if max(map(len, pair)) > MAX_SCORED_TOKENS:
                raise DolmetschError(
                    f"The pair that begins {source[:40]!r} is over the limit of "
                    f"{MAX_SCORED_TOKENS:,} tokens a side; score its sentences one by one."
                )
        readings = self._torch.force(pairs, self.search)
        return [
            PairScore(score, sum(log_probabilities), [*tokens, SPECIALS[EOS]], log_probabilities)
            for (_, tokens), (score, log_probabilities, _) in zip(pairs, readings, strict=True)
        ]

    @cached_property
    def _torch(self) -> TorchEngine:
        from inference.engines.torch_engine import TorchEngine

        return (
            self.engine if isinstance(self.engine, TorchEngine) else TorchEngine(self.models, "cpu")
        )

    def _choices(self, lines: Sequence[str], n_best: int) -> list[list[Choice]]:
        check_n_best(n_best)
        split = [split_line(line, self.text, self.glossary) for line in lines]
        found = iter(self._candidates([part for parts in split for part in parts], n_best))
        choose = drawn_choices if self.sampling and not self.mbr else best_choices
        return [
            choose([(part, next(found)) for part in parts], n_best if has_words(parts) else 1)
            for parts in split
        ]

    def _candidates(self, sentences: Sequence[Sentence], n_best: int) -> list[list[Candidate]]:
        """A sentence that recurs is searched once, but sampled anew."""
        wanted = max(n_best, self.mbr or 1)
        search = replace(self.search, beam_size=max(self.search.beam_size, wanted))
        keys = [(s.masked, next(self._numbers) if self.sampling else 0) for s in sentences]
        requests = {}
        for (masked, number), sentence in dict(zip(keys, sentences, strict=True)).items():
            if sentence.has_words:
                # Mending may put any hypothesis of the beam first.
                is_open = PLACEHOLDER.search(masked) and not self.sampling
                tokens = readable_tokens(masked, self.text)
                hypotheses = search.beam_size if is_open else wanted
                requests[masked, number] = Request(tokens, hypotheses, number)
        order = sorted(requests, key=lambda key: len(requests[key].tokens))
        beams = self.engine.search([requests[key] for key in order], search, self.batch_size)
        found = {}
        for key, beam in zip(order, beams, strict=True):
            self.cut_short += beam[0].is_cut_short
            candidates = as_candidates(beam, key[0], self.text)
            found[key] = by_agreement(candidates) if self.mbr else candidates
        return [found.get(key) or [Candidate(key[0], 0.0)] for key in keys]


def describe(model: Path | TrainedModel) -> Description:
    if isinstance(model, Path):
        return read_description(model)
    return Description(model.network.config, model.text, model.search)


def has_words(sentences: Iterable[Sentence]) -> bool:
    return any(sentence.has_words for sentence in sentences)


def normalized(lines: Iterable[str]) -> list[str]:
    if isinstance(lines, str):
        raise TypeError("this takes a list of lines, not one string")
    lines = list(lines)
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_LINE_CHARACTERS:
            raise line_too_long(f"Line {number:,}")
    return list(map(normalize, lines))
