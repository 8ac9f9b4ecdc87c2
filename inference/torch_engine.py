"""The engine that runs every model, by this project's own beam search."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

import torch

from config import BOS, UNK, Engine, EnginePrecision, SearchConfig
from data.batching import batch_bounds, pad
from inference.engine import MAX_BATCH_TOKENS, Output, Request
from inference.int8 import in_int8
from inference.search import beam_search, length_limits
from inference.trained import TrainedModel, load_model
from inference.unknowns import with_unknowns_copied
from utils.console import log
from utils.devices import choose_device, keep_freed_memory, on_each_core


class TorchEngine:
    name: Engine = "torch"

    def __init__(self, model: Path | TrainedModel, device: str, precision: EnginePrecision) -> None:
        self.device = choose_device(device)
        model = load_model(model) if isinstance(model, Path) else model
        self.network, self.text = model.network.to(self.device), model.text
        if precision == "int8" and torch.cpu._is_vnni_supported():
            self.network = in_int8(self.network)
        elif precision == "int8":  # torch would multiply in a plain loop
            log.warning("This CPU has no AVX512-VNNI, so torch works in fp32, which is faster.")
        keep_freed_memory()

    def search(
        self, requests: Sequence[Request], config: SearchConfig, batch_size: int
    ) -> Iterator[list[Output]]:
        self.network.eval()
        lengths = [len(request.tokens) for request in requests]
        bounds = batch_bounds(lengths, MAX_BATCH_TOKENS // config.beam_size, batch_size)
        batches = [requests[start:end] for start, end in bounds]
        each = on_each_core if self.device.type == "cpu" else map
        for beams in each(lambda batch: self.search_batch(batch, config), batches):
            yield from beams

    def search_batch(self, batch: Sequence[Request], config: SearchConfig) -> list[list[Output]]:
        src = pad([self.text.encode_source(request.tokens) for request in batch]).to(self.device)
        banned = [UNK] if self.text.tokens == "subwords" else []  # they can spell anything
        beams = beam_search(self.network, src, **asdict(config), banned=banned)
        found = [
            (row, best) for row, beam in enumerate(beams) for best in beam[: batch[row].hypotheses]
        ]
        unknown = [(row, best.indices) for row, best in found if UNK in best.indices]
        attentions = self.attention(src, unknown)
        limits, itos = length_limits(src).tolist(), self.text.tgt_vocab.itos
        results: list[list[Output]] = [[] for _ in batch]
        for row, (indices, score) in found:
            tokens = [itos[index] for index in indices]
            if UNK in indices:
                tokens = with_unknowns_copied(
                    tokens, batch[row].tokens, next(attentions), self.text
                )
            results[row].append(Output(tokens, score, len(indices) >= limits[row]))
        return results

    def attention(
        self, src: torch.Tensor, targets: Sequence[tuple[int, list[int]]]
    ) -> Iterator[list[list[float]]]:
        """Where each (row, indices) looked. One teacher-forced pass spares the search from it."""
        tgt_in = pad([[BOS, *indices] for _, indices in targets]).to(src.device)
        with torch.inference_mode():
            state = self.network.start(src[[row for row, _ in targets]])
            weights = self.network.seq2seq.decoder(tgt_in, state)[1].attention
        if weights is None:  # such a model favours no word, so they are taken in order
            weights = torch.zeros(*tgt_in.shape, src.size(1))
        yield from weights.tolist()
