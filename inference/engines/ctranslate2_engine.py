"""The engine for Transformers on a CPU: CTranslate2 (Klein et al., 2020), by default in int8."""

import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import ctranslate2
import platformdirs

from config import EOS, SPECIALS, UNK, Engine, EnginePrecision, SearchConfig
from inference.engines.interface import MAX_BATCH_TOKENS, Beams, EncodedPair, Output, Queries, Query
from inference.engines.turns import waiting
from inference.folder import SHORTLIST_FILE, reading
from inference.trained import PROBE_FILE, WEIGHTS_FILE, StoredModel
from utils.cache import cached_folder, code_digest
from utils.console import log
from utils.errors import DolmetschError
from utils.files import sha256
from utils.process import count_cores
from utils.source_code import model_code_key

CONVERTER = "inference/engines/export.py"
DIFFERS = "differs"  # a file that marks a conversion which has failed that check
MOST_ROWS = 24  # larger batches are slower, since they outgrow a core's cache
MOST_TOKENS = 800  # of a batch's sources, so that no core is left alone with the long sentences
SCORED_TOKENS = 500  # in a batch; each has a row of logits
MOST_SHORTLISTED_ROWS = 16  # a batch's list grows with each of its sentences


class EditedNetwork(Exception):
    """The torch code is no longer the Transformer that CTranslate2 runs."""


class CTranslate2Engine:
    name: Engine = "ctranslate2"
    is_exact = False

    def __init__(self, model: StoredModel, precision: EnginePrecision, shortlist: bool) -> None:
        folder = model.network.folder
        if shortlist and not (folder / SHORTLIST_FILE).is_file():
            raise DolmetschError(
                f"The model in {folder} has no {SHORTLIST_FILE}, which a Transformer's run writes "
                "when it ends. Finish the run with --resume, or leave out --shortlist."
            )
        self.text, self.shortlist = model.text.default, shortlist
        number_format = "float32" if precision == "fp32" else "int8"
        convert = partial(converted, model, shortlist, number_format)
        # A batch for each core is faster than all cores on one batch.
        # A short queue keeps one thread's retries from waiting behind all of another's batches.
        cores = count_cores()
        threads = {"inter_threads": cores, "intra_threads": 1, "max_queued_batches": cores}
        load = partial(ctranslate2.Translator, compute_type=number_format, **threads)
        try:
            self.translator = load(str(convert(user_cache())))
        except OSError as error:
            log.warning(f"The converted model cannot be kept, so each start is slower: {error}")
            with tempfile.TemporaryDirectory() as scratch:
                self.translator = load(str(convert(Path(scratch))))

    def search(self, queries: Queries, config: SearchConfig, batch_size: int | None) -> Beams:
        pending: dict[Query, Any] = {}
        with waiting():
            for batch in self.batches(queries, config.beam_size, batch_size):
                pending.update(zip(batch, self.submit(batch, config), strict=True))
            results = {query: future.result() for query, future in pending.items()}
        rescored = self.rescored(results) if config.block_repeats else {}
        for query in queries:
            totals = rescored.get(query) or results[query].scores
            yield self.outputs(query, results[query], totals, config.length_penalty)

    def batches(
        self, queries: Queries, beam_size: int, batch_size: int | None
    ) -> Iterator[Queries]:
        rows = min(batch_size or MOST_ROWS, MOST_SHORTLISTED_ROWS if self.shortlist else MOST_ROWS)
        tokens = min(MAX_BATCH_TOKENS // beam_size, MOST_TOKENS)
        for attention in (True, False):  # keeping the attention slows a whole batch
            alike = [query for query in queries if query.attention == attention]
            done = 0
            while batch := alike[done : done + rows]:
                batch = batch[: max(tokens // len(batch[-1].source), 1)]
                yield batch
                done += len(batch)

    def rescored(self, results: dict[Query, Any]) -> dict[Query, list[float]]:
        """The model's own totals. CTranslate2 gives a blocked token's probability to the others."""
        beams = {query: self.beam(result) for query, result in results.items()}
        written = ((list(query.source), tokens) for query in beams for tokens in beams[query])
        limit = self.text.max_tokens - 2
        pairs = [(source, self.text.encode_target(tokens[:limit])) for source, tokens in written]
        scored = iter(self.log_probabilities(pairs))
        return {query: [sum(next(scored)) for _ in beam] for query, beam in beams.items()}

    def submit(self, batch: Sequence[Query], config: SearchConfig) -> list[Any]:
        """Queue a batch for the next free core."""
        results: list[Any] = self.translator.translate_batch(
            [self.source_tokens(query.source) for query in batch],
            target_prefix=[self.target_prefix(query.source) for query in batch],
            asynchronous=True,
            beam_size=config.beam_size,
            num_hypotheses=config.beam_size,
            # With a penalty, it would stop once any `beam_size` hypotheses have ended, even if
            # the likeliest is half-way. So the penalty is applied afterwards.
            length_penalty=0,
            no_repeat_ngram_size=config.block_repeats,
            max_input_length=0,  # never cut a source
            max_decoding_length=max(q.max_length for q in batch) + 1 + self.text.decoder_tags,
            use_vmap=self.shortlist,
            return_scores=True,
            return_end_token=True,  # for its row of attention
            return_attention=self.text.is_word_level or batch[0].attention,
        )
        return results

    def log_probabilities(self, pairs: Sequence[EncodedPair]) -> list[list[float]]:
        itos = self.text.tgt_vocab.itos
        sources = [self.source_tokens(source) for source, _ in pairs]
        targets = [self.target_prefix(src) + [itos[i] for i in tgt[1:-1]] for src, tgt in pairs]
        limits = {"max_batch_size": SCORED_TOKENS, "batch_type": "tokens", "max_input_length": 0}
        with waiting():
            results = self.translator.score_batch(sources, targets, **limits)
        return [result.log_probs[self.text.decoder_tags :] for result in results]

    def source_tokens(self, source: Sequence[int]) -> list[str]:
        """Return a source without its <EOS>, which the converted model adds."""
        indices = source[:-1] if self.text.src_eos else source
        return [self.text.src_vocab.itos[index] for index in indices[self.text.decoder_tags :]]

    def target_prefix(self, source: Sequence[int]) -> list[str]:
        return [self.text.src_vocab.itos[index] for index in source[: self.text.decoder_tags]]

    def beam(self, result: Any) -> list[list[str]]:
        written = (tokens[self.text.decoder_tags :] for tokens in result.hypotheses)
        return [tokens[:-1] if tokens[-1:] == [SPECIALS[EOS]] else tokens for tokens in written]

    def outputs(self, query: Query, result: Any, totals: list[float], alpha: float) -> list[Output]:
        """Rank a sentence's hypotheses by their `totals`, and cut them to its length limit."""
        limit, outputs = query.max_length, []
        beam = enumerate(self.beam(result))
        scored = [(totals[n] / (len(tokens) + 1) ** alpha, tokens[:limit], n) for n, tokens in beam]
        for score, tokens, place in sorted(scored, reverse=True)[: query.hypotheses]:
            attention = None
            if query.attention or (self.text.is_word_level and SPECIALS[UNK] in tokens):
                attention = self.full_attention(result.attention[place], len(tokens) + 1, query)
            outputs.append(Output(tokens, score, len(tokens) >= limit, attention))
        return outputs

    def full_attention(self, rows: list[list[float]], count: int, query: Query) -> Any:
        """Return `count` rows of attention, with the <EOS> column that CTranslate2 leaves out."""
        import numpy as np

        tags = self.text.decoder_tags
        known = np.array(rows[tags : tags + count], np.float32)[:, : len(query.source) - tags]
        weights = np.zeros((count, len(query.source)), np.float32)
        weights[: len(known), tags : tags + known.shape[1]] = known
        if self.text.src_eos:
            weights[:, -1] = np.maximum(1 - weights[:, :-1].sum(1), 0)
        return weights


def user_cache() -> Path:
    """Return the folder of conversions, which works from any directory and installation."""
    return platformdirs.user_cache_path("dolmetsch") / "ctranslate2"


def converted(model: StoredModel, shortlist: bool, number_format: str, cache: Path) -> Path:
    """Return the folder of a model's conversion, which is made once for each content."""
    folder = model.network.folder
    if own_way := getattr(model.network, "convert", None):  # another library's
        # It is too large to hash at each start, or to keep in fp32.
        stats = [(p.name, p.stat().st_size, p.stat().st_mtime_ns) for p in sorted(folder.iterdir())]
        converter = ctranslate2.__version__, code_digest("inference/hub/network.py")
        state = converter, str(folder.resolve()), stats, number_format
        return cached_folder(cache, state, partial(own_way, number_format=number_format))

    def build(draft: Path) -> None:
        from inference.engines.export import convert  # these load torch
        from inference.weights import with_weights

        if not convert(with_weights(model), draft, shortlist):
            (draft / DIFFERS).touch()

    names = ["config.json", WEIGHTS_FILE, *([SHORTLIST_FILE] if shortlist else [])]
    with reading(folder, WEIGHTS_FILE):
        digests = [sha256(folder / name) for name in names]
    # A conversion has passed the probe and the comparison with torch only for this code.
    versions = ctranslate2.__version__, code_digest(CONVERTER), model_code_key()
    is_probed = (folder / PROBE_FILE).exists() and not model.network.with_edits
    key = versions, is_probed, digests, model.text.src_vocab.itos, model.text.tgt_vocab.itos
    conversion = cached_folder(cache, key, build)
    if (conversion / DIFFERS).exists():
        raise EditedNetwork
    return conversion
