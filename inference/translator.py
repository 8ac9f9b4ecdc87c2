"""Text in, text out: `PlainTranslator`, wrapped in the handling of real text."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count, repeat
from threading import Lock
from typing import overload

from config import (
    MAX_BEAM_SIZE,
    Engine,
    EnginePrecision,
    SamplingConfig,
    SearchConfig,
    SettingError,
    require,
    without_none,
)
from data.masking.glossary import Glossary
from data.pipeline import TextPipeline
from inference.engines.choice import Engines, may_have_gpu
from inference.folder import Model, read_models
from inference.inspection import Inspection, inspect
from inference.overlap import Result, overlapped
from inference.plain import PlainTranslator
from inference.request import Request, Translation, as_requests, check_n_best
from inference.scoring import PairScore, score_pairs
from inference.text.assembly import Candidates, best_combinations, drawn_combinations, join
from inference.text.candidates import Candidate
from inference.text.confidence import with_doubt
from inference.text.preparation import Prepared, Sentence, Splitter, prepare_raw
from inference.text.searching import SentenceSearch
from inference.text.translation_memory import TranslationMemory, Translations, attach
from inference.text.wrong_language import lexicons_by_language
from model.checks import check_search
from utils.languages import Direction

Texts = Iterable[str | Request]
NO_GLOSSARY, NO_MEMORY = Glossary(), TranslationMemory()
MBR_TEMPERATURE = 0.9  # at a lower one, the samples of a weak model repeat themselves


class Translator:
    """Translates with a run's folder, its model/, "pretrained", or a model in memory.

    By default that is the newest finished run, or else the bundled model. A list is an ensemble.
    The search is the one stored with the first model. Giving any search option turns its MBR off.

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
        with_edits: bool = False,
    ) -> None:
        is_valid = batch_size is None or batch_size >= 1
        require(is_valid, f"--batch-size cannot be {batch_size}; it must be at least 1.")
        if mbr is not None and not 2 <= mbr <= MAX_BEAM_SIZE:
            raise SettingError(f"--mbr must be from 2 to {MAX_BEAM_SIZE}.")
        if raw and (glossary or memory):
            raise SettingError("--raw uses the model alone; leave out --glossary and --memory.")
        self.models, self.names = read_models(model, with_edits)
        first = self.models[0]
        self.src_lang, self.tgt_lang, self.raw = src_lang, tgt_lang, raw
        self._pipelines: dict[tuple[str | None, str | None], TextPipeline] = {}
        self.text = self.pipeline_for(Request(""))  # that of the default direction
        self.directions = first.text.directions
        if self.text.direction not in self.directions:  # an open model may not list its own
            self.directions = [self.text.direction, *self.directions]
        self._lexicons = lexicons_by_language(first.text)
        self.attends = any(member.network.config.attends for member in self.models)
        self.glossaries: dict[Direction, Glossary] = {}
        self.memories: dict[Direction, TranslationMemory] = {}
        attach([self], glossary, memory, glossary_encoding)

        penalties = {"length_penalty": length_penalty, "coverage_penalty": coverage_penalty}
        changes = without_none(beam_size=beam_size, **penalties)
        if changes or raw or sampling or mbr or shortlist or engine == "ctranslate2":
            changes |= {"mbr_samples": 0, "mbr_beta": SearchConfig.mbr_beta}
        elif first.search.mbr_samples:
            mbr = changes["beam_size"] = first.search.mbr_samples
            sampling = SamplingConfig(MBR_TEMPERATURE)
        changes |= {"block_repeats": 0} if raw else {}
        self.search = replace(first.search, **changes)
        self.sampling, self.mbr = sampling, mbr
        check_search(self.search, first.network.config)
        # The model's own MBR always gives a sentence the same translation.
        self._numbers: Iterator[int] = repeat(0) if self.search.mbr_samples else count()
        options = engine, device, precision, shortlist, self.sampling
        self._engines = Engines(self.models, self.search, *options)
        self.engine = self._engines.first  # a large job may go to a GPU instead
        self.plain = PlainTranslator(self.text, self._engines, self.search, batch_size)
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
            self._pipelines[langs] = self.models[0].text.for_direction(*langs)
        return self._pipelines[langs]

    @overload
    def translate(self, lines: str | Request) -> str: ...  # type: ignore[overload-overlap]
    @overload
    def translate(self, lines: Texts) -> list[str]: ...
    def translate(self, lines: str | Request | Texts) -> str | list[str]:
        """Return the best translation of a text, or of each of many."""
        if isinstance(lines, str | Request):
            return self.translate([lines])[0]
        requests = as_requests(lines)
        is_plain = self.raw and not (self.sampling or self.mbr)
        if is_plain and all(request.is_one_line for request in requests):
            return self._in_parts(self._translate_plainly, requests)

        def best_texts(part: Sequence[Request]) -> list[str]:
            searched = self._search_texts(part, 1, finds_doubt=False)
            return [join(text, [beam[0] for beam in beams]).text for text, beams in searched]

        return self._in_parts(best_texts, requests)

    def translate_n_best(self, lines: Texts, n_best: int) -> list[list[Translation]]:
        """Return each text's `n_best` translations, best first. One without words has only one."""

        def translations(part: Sequence[Request]) -> list[list[Translation]]:
            return [self.assemble(*text, n_best) for text in self._search_texts(part, n_best)]

        return self._in_parts(translations, as_requests(lines))

    def inspect(self, lines: Texts, n_best: int = 1) -> list[list[Inspection]]:
        """Return the same translations, with token probabilities, attention and word links."""

        def inspections(part: Sequence[Request]) -> list[list[Inspection]]:
            texts = self._search_texts(part, n_best, inspect=True)
            return [self.assemble_inspections(*text, n_best) for text in texts]

        return self._in_parts(inspections, as_requests(lines))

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
        memory = self.memories.get(text.direction, NO_MEMORY)
        target_lexicon = self._lexicons.get(text.tgt_lang)
        return Splitter(request, text, glossary, memory, target_lexicon).prepare()

    def search_sentences(
        self,
        sentences: Sequence[Sentence],
        n_best: int,
        inspect: bool = False,
        finds_doubt: bool = True,
    ) -> list[list[Candidate]]:
        """Return up to `n_best` candidates for each sentence, best first (samples as drawn).

        The sentences may be of any requests and directions, and threads may call this at once.
        A candidate's `text` can stand in its sentence's place in any translation of the request.
        With `inspect`, the candidates keep what `assemble_inspections` needs. Without
        `finds_doubt`, no passes are spent on what only the confidence and warnings need.
        """
        check_n_best(n_best)
        search = SentenceSearch(self.plain, self._engines, self.mbr, self._numbers, n_best, inspect)
        beams = search.candidates(sentences, finds_doubt)
        self._count_cut_short(beam[0].is_cut_short for beam in beams)
        return beams

    def assemble(
        self, prepared: Prepared, candidates: Candidates, n_best: int
    ) -> list[Translation]:
        """Join the candidates of each of `prepared.sentences` into the `n_best` translations."""
        return [self._joined(prepared, chosen) for chosen in self._combine(candidates, n_best)]

    def assemble_inspections(
        self, prepared: Prepared, candidates: Candidates, n_best: int
    ) -> list[Inspection]:
        """As `assemble`, for candidates that were searched with `inspect=True`."""
        combinations = self._combine(candidates, n_best)
        return [inspect(prepared, c, self._joined(prepared, c)) for c in combinations]

    def score(self, sources: Texts, targets: Iterable[str]) -> list[PairScore]:
        """Return how likely the model finds each target, given its source, read as one sentence."""
        requests, wanted = as_requests(sources), as_requests(targets)
        require(len(requests) == len(wanted), f"{len(requests)} sources for {len(wanted)} targets")
        sides = zip(requests, wanted, strict=True)
        pairs = [(source.text, target.text, self.pipeline_for(source)) for source, target in sides]
        return score_pairs(pairs, self._lexicons, self._engines, self.search, self.raw)

    def _in_parts(
        self, work: Callable[[Sequence[Request]], list[Result]], requests: Sequence[Request]
    ) -> list[Result]:
        """Overlap the work with CTranslate2's. torch needs Python itself, and a GPU large jobs."""
        engines = self._engines
        may_use_gpu = engines.on_gpu or (engines.may_move and may_have_gpu())
        if self.engine.name == "torch" or may_use_gpu:
            return work(requests)
        return overlapped(work, requests)

    def _translate_plainly(self, requests: Sequence[Request]) -> list[str]:
        results = self.plain.translate_with_outputs(request.text for request in requests)
        self._count_cut_short(bool(output and output.is_cut_short) for _, output in results)
        return [translation for translation, _ in results]

    def _search_texts(
        self,
        requests: Sequence[Request],
        n_best: int,
        inspect: bool = False,
        finds_doubt: bool = True,
    ) -> list[tuple[Prepared, Candidates]]:
        texts = [self.prepare(request) for request in requests]
        sentences = [sentence for prepared in texts for sentence in prepared.sentences]
        beams = iter(self.search_sentences(sentences, n_best, inspect, finds_doubt))
        return [(prepared, [next(beams) for _ in prepared.sentences]) for prepared in texts]

    def _count_cut_short(self, are_cut_short: Iterable[bool]) -> None:
        with self._lock:
            self.cut_short += sum(are_cut_short)

    def _combine(self, candidates: Candidates, n_best: int) -> list[list[Candidate]]:
        gives_samples = self.sampling and not self.mbr
        return (drawn_combinations if gives_samples else best_combinations)(candidates, n_best)

    def _joined(self, prepared: Prepared, chosen: list[Candidate]) -> Translation:
        return with_doubt(join(prepared, chosen), chosen, self.search)
