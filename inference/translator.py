"""Text in, text out: the one path of validation, testing, the commands and the service."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import count, repeat
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any, NamedTuple, cast, overload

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
from data.pipeline import TextPipeline
from data.text import line_too_long, normalize
from inference.engines.choice import Engines
from inference.engines.interface import Query
from inference.folder import check_ensemble, read_model
from inference.inspection import Inspection, inspect, with_probabilities
from inference.request import Request, Translation
from inference.text.assembly import Candidates, best_combinations, drawn_combinations, join
from inference.text.candidates import (
    Candidate,
    as_candidates,
    by_agreement,
    copied,
    failing,
    improvements,
    needs_alignment,
    ranked,
    without_omissions,
)
from inference.text.check import LOOPS, is_costly, other_readings
from inference.text.confidence import with_doubt
from inference.text.masked_sentence import masked_pair
from inference.text.preparation import MAX_RAW_CHARACTERS, Prepared, Sentence, prepare, prepare_raw
from inference.text.translation_memory import TranslationMemory, read_glossaries, read_memories
from inference.trained import AnyModel
from utils.errors import DolmetschError
from utils.languages import Direction

if TYPE_CHECKING:  # it loads torch
    from inference.engines.torch_engine import TorchEngine

Model = str | Path | AnyModel

MBR_TEMPERATURE = 0.7
NO_GLOSSARY, NO_MEMORY = Glossary(), TranslationMemory()

Translations = str | Path | Mapping[str, str]  # a file, or each source with its translation


class PairScore(NamedTuple):
    score: float  # as the search would give it
    log_probability: float
    tokens: list[str]  # the target's, and <EOS>
    log_probabilities: list[float]


class Translator:
    """Translates with a run's folder, its model/, "pretrained", or a model in memory.

    By default that is the newest finished run, else the bundled model. A list is an ensemble.
    The search is the one stored with the (first) model. Any option of a search turns its MBR off.

    A text is a string or a `Request`, and may hold line feeds. `translate_n_best` is three steps,
    which a caller that schedules its own work can take one by one:

        prepared = translator.prepare(request)                            # no model work
        candidates = translator.search_sentences(prepared.sentences, n_best)
        translations = translator.assemble(prepared, candidates, n_best)  # no model work

    For inspections, search with `inspect=True` and end with `assemble_inspections`.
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
        batch_size: int | None = None,
        precision: EnginePrecision = "auto",
        shortlist: bool = False,
        glossary: Translations | None = None,
        glossary_encoding: str = "utf-8",
        sampling: SamplingConfig | None = None,
        mbr: int | None = None,
        src_lang: str | None = None,
        tgt_lang: str | None = None,
        raw: bool = False,
        memory: Translations | None = None,
    ) -> None:
        require(
            batch_size is None or batch_size >= 1,
            f"--batch-size cannot be {batch_size}; it must be at least 1.",
        )
        require(
            mbr is None or 2 <= mbr <= MAX_BEAM_SIZE, f"--mbr must be from 2 to {MAX_BEAM_SIZE}."
        )
        require(
            not (raw and (glossary or memory)),
            "--raw gives the model's own translation; leave out --glossary and --memory.",
        )
        given = model if isinstance(model, Sequence) and not isinstance(model, str) else [model]
        self.models: list[AnyModel] = [
            read_model(each) if each is None or isinstance(each, str | Path) else each
            for each in given or [None]
        ]
        self.names = [str(getattr(m.network, "folder", "a model in memory")) for m in self.models]
        check_ensemble(self.names, [each.text for each in self.models])
        self._text, stored = self.models[0].text, self.models[0].search
        self.src_lang, self.tgt_lang, self.raw = src_lang, tgt_lang, raw
        self._pipelines: dict[tuple[str | None, str | None], TextPipeline] = {}
        self.text = self.pipeline_for(Request(""))  # that of the default direction
        self.directions = self._text.directions
        if (own := self.text.direction) not in self.directions:
            self.directions = [own, *self.directions]  # of a model that does not list its own
        flags = {
            "beam_size": beam_size,
            "length_penalty": length_penalty,
            "coverage_penalty": coverage_penalty,
        }
        changes: dict[str, Any] = {n: value for n, value in flags.items() if value is not None}
        self._numbers: Iterator[int] = count()  # of the sentences, which decide their samples
        if changes or raw or sampling or mbr or shortlist or engine == "ctranslate2":
            changes |= {"mbr_samples": 0, "mbr_beta": SearchConfig.mbr_beta}
        elif stored.mbr_samples:  # the model's own search, which gives a sentence one translation
            sampling, self._numbers = SamplingConfig(MBR_TEMPERATURE), repeat(0)
            mbr = changes["beam_size"] = stored.mbr_samples
        changes["block_repeats"] = 0 if raw else stored.block_repeats
        self.search = replace(stored, **changes)
        self.search.check_against(self.models[0].network.config)
        self.attends = any(each.network.config.attends for each in self.models)
        self.glossaries: dict[Direction, Glossary] = {}
        self.memories: dict[Direction, TranslationMemory] = {}
        attach([self], glossary, memory, glossary_encoding)
        options = engine, device, precision, shortlist, sampling
        self._engines = Engines(self.models, self.search, *options)
        self.engine = self._engines.first  # a large job may go to a GPU instead
        self.batch_size, self.sampling, self.mbr = batch_size, sampling, mbr
        self.cut_short = 0  # how many sentences' translations the length limit has ended
        self._lock = Lock()

    def describe(self) -> str:
        """Return the default direction, the engine and the models, for a log."""
        langs = f"{self.text.src_lang} to {self.text.tgt_lang}"
        return f"{langs}, on {self.engine.name}, with {' and '.join(self.names)}"

    def pipeline_for(self, request: Request) -> TextPipeline:
        """Return the pipeline of a request's direction, or raise if the model has no such."""
        langs = request.src_lang or self.src_lang, request.tgt_lang or self.tgt_lang
        if langs not in self._pipelines:
            self._pipelines[langs] = self._text.for_direction(*langs)
        return self._pipelines[langs]

    @overload
    def translate(self, lines: str | Request) -> str: ...  # type: ignore[overload-overlap]
    @overload
    def translate(self, lines: Iterable[str | Request]) -> list[str]: ...
    def translate(self, lines: str | Request | Iterable[str | Request]) -> str | list[str]:
        """Return the best translation of a text, or of each of many."""
        if isinstance(lines, str | Request):
            return self.translate([lines])[0]
        found = self._search_texts(lines, 1, finds_left_out=False)
        return [join(prepared, [own[0] for own in each]).text for prepared, each in found]

    def translate_n_best(
        self, lines: Iterable[str | Request], n_best: int
    ) -> list[list[Translation]]:
        """Return each text's `n_best` translations, best first. One without words has only one."""
        return [self.assemble(*found, n_best) for found in self._search_texts(lines, n_best)]

    def inspect(self, lines: Iterable[str | Request], n_best: int = 1) -> list[list[Inspection]]:
        """Return the same translations, with token probabilities, attention and word links."""
        found = self._search_texts(lines, n_best, inspect=True)
        return [self.assemble_inspections(*each, n_best) for each in found]

    def prepare(self, request: str | Request) -> Prepared:
        """Split a text into `.sentences`, masked and tokenized for its direction.

        A sentence's `span` is its place in the text. Its `tokens` measure the work of searching
        it; one without tokens is copied or comes from the memory, at no cost.
        """
        (request,) = as_requests([request])
        text = self.pipeline_for(request)
        if self.raw:
            return prepare_raw(request, text)
        glossary = self.glossaries.get(text.direction, NO_GLOSSARY)
        return prepare(request, text, glossary, self.memories.get(text.direction, NO_MEMORY))

    def search_sentences(
        self,
        sentences: Sequence[Sentence],
        n_best: int,
        inspect: bool = False,
        finds_left_out: bool = True,
    ) -> list[list[Candidate]]:
        """Return up to `n_best` candidates for each sentence, best first (samples as drawn).

        The sentences may be of any requests and directions, and threads may call this at once.
        A candidate's `text` can stand in its sentence's place in any translation of the request.
        With `inspect`, the candidates keep what `assemble_inspections` needs. Where all of a
        sentence's hypotheses fail the check, it is searched again in another reading. Without
        `finds_left_out`, no passes are spent on naming the words that a translation lacks.
        """
        check_n_best(n_best)
        found = self._search(sentences, n_best, inspect, is_first=True)
        if not self._gives_samples:
            found = found if self.mbr else self._without_loops(found, n_best, inspect)
            is_wider = self.search.beam_size > n_best and not self.mbr
            readings = {row: other_readings(sentences[row], is_wider) for row in failing(found)}
            while again := {
                row: reading for row in failing(found) if (reading := next(readings[row], None))
            }:
                others = self._search(list(again.values()), n_best, inspect)
                for row, own in zip(again, others, strict=True):
                    is_same = again[row] is sentences[row]
                    found[row] = own if is_same else found[row] + improvements(found[row], own)
            found = [ranked(own, n_best) for own in found]
        with self._lock:
            self.cut_short += sum(own[0].is_cut_short for own in found)
        engine = self._engines.on_gpu or self.engine
        if any(needs_alignment(each, finds_left_out) for own in found for each in own):
            from inference.text.restore_markup import aligned  # it loads numpy

            found = aligned(found, finds_left_out, engine)
        return with_probabilities(found, engine) if inspect else found

    def assemble(
        self, prepared: Prepared, candidates: Candidates, n_best: int
    ) -> list[Translation]:
        """Join the candidates of each of `prepared.sentences` into the `n_best` translations."""
        return [self._joined(prepared, chosen) for chosen in self._combine(candidates, n_best)]

    def assemble_inspections(
        self, prepared: Prepared, candidates: Candidates, n_best: int
    ) -> list[Inspection]:
        """As `assemble`, for candidates that were searched with `inspect=True`."""
        return [
            inspect(prepared, chosen, self._joined(prepared, chosen))
            for chosen in self._combine(candidates, n_best)
        ]

    def score(self, sources: Iterable[str | Request], targets: Iterable[str]) -> list[PairScore]:
        """Return how likely the model finds each target, given its source, read as one sentence."""
        requests, given = as_requests(sources), [target.text for target in as_requests(targets)]
        require(len(requests) == len(given), f"{len(requests)} sources for {len(given)} targets")
        encoded, tokens = [], []
        for request, target in zip(requests, given, strict=True):
            text = self.pipeline_for(request)
            read, written = self._tokenized_pair(request.text, target, text)
            encoded.append((text.encode_source(read), text.encode_target(written)))
            tokens.append([*written, SPECIALS[EOS]])
        engine = self._engines.for_queries([Query(tuple(source), 1) for source, _ in encoded])
        exact = cast("TorchEngine", engine) if engine.is_exact else self._torch
        forced = exact.force(encoded, self.search)
        return [
            PairScore(score, sum(log_probabilities), own, log_probabilities)
            for own, (score, log_probabilities, _) in zip(tokens, forced, strict=True)
        ]

    def _search(
        self,
        sentences: Sequence[Sentence],
        n_best: int,
        inspect: bool,
        is_first: bool = False,
        blocks: bool = False,
    ) -> list[list[Candidate]]:
        wanted = max(n_best, self.mbr or 1)
        search = replace(self.search, beam_size=max(self.search.beam_size, wanted))
        if blocks:
            search = replace(search, block_repeats=self.text.phrase_tokens)
        # A sentence that recurs in one direction has the same query, and is searched once.
        rows: dict[Query, list[int]] = defaultdict(list)
        candidates: list[list[Candidate]] = []
        for row, sentence in enumerate(sentences):
            candidates.append([] if sentence.tokens else [copied(sentence)])
            if sentence.tokens:
                # The check may put any hypothesis of the beam first.
                is_few = self.sampling or self.mbr or (is_first and is_costly(sentence))
                hypotheses = wanted if is_few else search.beam_size
                source = tuple(sentence.text.encode_source(sentence.tokens))
                number = next(self._numbers) if self.sampling else 0
                rows[Query(source, hypotheses, number, inspect or bool(sentence.marks))].append(row)
        queries = sorted(rows, key=lambda query: len(query.source))
        engine = self._engines.for_queries(queries)
        beams = engine.search(queries, search, self.batch_size) if queries else []
        for query, beam in zip(queries, beams, strict=True):  # while the engine goes on searching
            for row in rows[query]:
                own = as_candidates(sentences[row], beam, wanted)
                candidates[row] = by_agreement(own, search.mbr_beta) if self.mbr else own
        return candidates

    def _without_loops(
        self, found: list[list[Candidate]], n_best: int, inspect: bool
    ) -> list[list[Candidate]]:
        """Search again, with repeats blocked, where a beam has no good way around a loop."""
        found = list(map(without_omissions, found))
        rows = [row for row in failing(found) if LOOPS in found[row][0].faults]
        others = self._search([found[r][0].sentence for r in rows], n_best, inspect, blocks=True)
        for row, own in zip(rows, others, strict=True):
            found[row] += improvements(found[row], without_omissions([found[row][0], *own]))
        return found

    def _tokenized_pair(
        self, source: str, target: str, text: TextPipeline
    ) -> tuple[list[str], list[str]]:
        if max(len(source), len(target)) <= MAX_RAW_CHARACTERS:
            if self.raw:
                pair = text.source_tokens(source), text.tgt_tokenizer(target)
            else:
                pair = masked_pair(normalize(source), normalize(target), text)
            if max(map(len, pair)) <= MAX_SCORED_TOKENS:
                return pair
        raise DolmetschError(
            f"The pair that begins {source[:40]!r} is over the limit of "
            f"{MAX_SCORED_TOKENS:,} tokens a side; score its sentences one by one."
        )

    @cached_property
    def _torch(self) -> TorchEngine:
        from inference.engines.torch_engine import TorchEngine

        return TorchEngine(self.models, "cpu")

    @property
    def _gives_samples(self) -> bool:
        return bool(self.sampling) and not self.mbr

    def _search_texts(
        self,
        lines: Iterable[str | Request],
        n_best: int,
        inspect: bool = False,
        finds_left_out: bool = True,
    ) -> list[tuple[Prepared, Candidates]]:
        prepared = [self.prepare(request) for request in as_requests(lines)]
        sentences = [sentence for each in prepared for sentence in each.sentences]
        found = iter(self.search_sentences(sentences, n_best, inspect, finds_left_out))
        return [(each, [next(found) for _ in each.sentences]) for each in prepared]

    def _combine(self, candidates: Candidates, n_best: int) -> list[list[Candidate]]:
        combine = drawn_combinations if self._gives_samples else best_combinations
        return combine(candidates, n_best)

    def _joined(self, prepared: Prepared, chosen: Sequence[Candidate]) -> Translation:
        return with_doubt(join(prepared, chosen), chosen, self.search)


def attach(
    translators: Sequence[Translator],
    glossary: Translations | None = None,
    memory: Translations | None = None,
    encoding: str = "utf-8",
) -> None:
    """Give a glossary and a memory to each direction of these Translators that they fit.

    A file that names its languages fits the directions between them, either way round, and it is
    an error if there is none. A mapping, or a file that names none, is taken as it is for all.
    """
    directions = [direction for each in translators for direction in each.directions]
    if isinstance(glossary, str | Path):
        glossaries = read_glossaries(Path(glossary), directions, encoding)
    else:
        glossaries = dict.fromkeys(directions, Glossary(glossary.items())) if glossary else {}
    if isinstance(memory, str | Path):
        memories = read_memories(Path(memory), directions, encoding)
    else:
        memories = dict.fromkeys(directions, TranslationMemory(memory.items())) if memory else {}
    for translator in translators:
        translator.glossaries |= glossaries
        translator.memories |= memories


def as_requests(lines: Iterable[str | Request]) -> list[Request]:
    if isinstance(lines, str | Request):
        raise TypeError("this takes a list of texts, not one")
    requests = [Request(line) if isinstance(line, str) else line for line in lines]
    for number, request in enumerate(requests, 1):
        if len(request.text) > MAX_LINE_CHARACTERS:
            raise line_too_long(f"Line {number:,}")
    return requests
