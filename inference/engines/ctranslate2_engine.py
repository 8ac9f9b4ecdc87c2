"""The engine for Transformers on a CPU: CTranslate2 (Klein et al., 2020), by default in int8."""

import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import ctranslate2
import platformdirs

import inference  # loads torch only if a model must be converted
from config import SPECIALS, UNK, Engine, EnginePrecision, SearchConfig, length_limit
from inference.engines.interface import MAX_BATCH_TOKENS, Output, Request
from inference.engines.unknowns import with_unknowns_copied
from inference.folder import SHORTLIST_FILE, WEIGHTS_FILE, Description, reading
from utils.cache import cached_folder
from utils.console import log
from utils.cores import count_cores
from utils.errors import DolmetschError
from utils.files import sha256

CONVERSION_VERSION = 1  # raise it when a change to export.py changes what is written
POSITIONS = 8192  # more tokens than the longest piece of a sentence can have
MOST_ROWS = 32  # larger batches are slower, since they outgrow a core's cache
MOST_SHORTLISTED_ROWS = 16  # a batch's list grows with each of its sentences


class CTranslate2Engine:
    name: Engine = "ctranslate2"

    def __init__(
        self, folder: Path, model: Description, precision: EnginePrecision, shortlist: bool
    ) -> None:
        if shortlist and not (folder / SHORTLIST_FILE).is_file():
            raise DolmetschError(
                f"The model in {folder} has no {SHORTLIST_FILE}, which a Transformer's run writes "
                "when it ends. Finish the run with --resume, or leave out --shortlist."
            )
        self.text, self.shortlist = model.text, shortlist
        load = partial(
            ctranslate2.Translator,
            compute_type="float32" if precision == "fp32" else "int8",
            inter_threads=count_cores(),  # a batch for each core beats all cores on one batch
            intra_threads=1,
            max_queued_batches=-1,
        )
        try:
            self.translator = load(str(converted(folder, model, shortlist, user_cache())))
        except OSError as error:
            log.warning(f"The converted model cannot be kept, so each start is slower: {error}")
            with tempfile.TemporaryDirectory() as scratch:
                self.translator = load(str(converted(folder, model, shortlist, Path(scratch))))

    def search(
        self, requests: Sequence[Request], config: SearchConfig, batch_size: int
    ) -> Iterator[list[Output]]:
        pending: list[Any] = []
        rows = min(batch_size, MOST_SHORTLISTED_ROWS if self.shortlist else MOST_ROWS)
        while len(pending) < len(requests):
            batch = requests[len(pending) : len(pending) + rows]
            fitting = MAX_BATCH_TOKENS // config.beam_size // (len(batch[-1].tokens) + 1)
            pending += self.submit(batch[: max(fitting, 1)], config)
        for request, result in zip(requests, pending, strict=True):
            yield self.outputs(request, result.result(), config.length_penalty)

    def submit(self, batch: Sequence[Request], config: SearchConfig) -> list[Any]:
        """Queue a batch for the next free core."""
        itos, sources = self.text.src_vocab.itos, [self.text.encode_source(r.tokens) for r in batch]
        results: list[Any] = self.translator.translate_batch(
            # The converted model adds the source's <EOS> itself.
            [[itos[i] for i in source[: len(source) - self.text.src_eos]] for source in sources],
            asynchronous=True,
            beam_size=config.beam_size,
            num_hypotheses=config.beam_size,
            # With a penalty, it would stop once any `beam_size` hypotheses have ended, even if
            # the likeliest is half-way. So the penalty is applied afterwards.
            length_penalty=0,
            max_input_length=0,  # never cut a source
            max_decoding_length=min(length_limit(len(sources[-1])) + 1, POSITIONS),
            use_vmap=self.shortlist,
            return_scores=True,
            return_attention=self.text.tokens == "words",
        )
        return results

    def outputs(self, request: Request, result: Any, length_penalty: float) -> list[Output]:
        """A batch has one length limit, so each sentence's own is applied afterwards."""
        limit, outputs = length_limit(len(request.tokens) + self.text.src_eos), []
        beam = zip(result.hypotheses, result.scores, count())
        scored = [(total / (len(t) + 1) ** length_penalty, t, place) for t, total, place in beam]
        for score, written, place in sorted(scored, reverse=True)[: request.hypotheses]:
            tokens = written
            if SPECIALS[UNK] in tokens:
                attention = result.attention[place]
                tokens = with_unknowns_copied(tokens, request.tokens, attention, self.text)
            outputs.append(Output(tokens[:limit], score, len(tokens) >= limit, written[:limit]))
        return outputs


def user_cache() -> Path:
    """Not cache/, so that translating works from any folder and a read-only installation."""
    return platformdirs.user_cache_path("dolmetsch") / "ctranslate2"


def converted(folder: Path, model: Description, shortlist: bool, cache: Path) -> Path:
    """The model's conversion, which is made once for each content."""
    files = ["config.json", WEIGHTS_FILE, *[SHORTLIST_FILE] * shortlist]
    with reading(folder, WEIGHTS_FILE):
        digests = [sha256(folder / name) for name in files]
    vocabs = model.text.src_vocab.itos, model.text.tgt_vocab.itos
    key = CONVERSION_VERSION, ctranslate2.__version__, digests, vocabs
    return cached_folder(
        cache, key, lambda draft: inference.export_ctranslate2(folder, draft, shortlist=shortlist)
    )
