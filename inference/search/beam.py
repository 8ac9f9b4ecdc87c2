"""One batched beam search, for every model."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import torch
from torch import Tensor
from torch.nn.functional import pad

from config import BOS, EOS, PAD, LengthFormula
from data.pipeline import LEAST_RATIO, SPARE_TOKENS
from inference.search.penalties import length_divisor, uncovered, without_repeats
from model import DecoderState
from utils.devices import to_device

BLOCK = 64  # words, in top_of_many

Choices = tuple[Tensor, Tensor]  # the log-probabilities of some next words, and those words
Ended = tuple[Tensor, Tensor, Tensor]  # some finished sentences, with their tokens and scores


class Searchable(Protocol):
    """The interface that the search needs of a model."""

    def start(self, src: Tensor) -> DecoderState: ...

    def step(self, tokens: Tensor, state: DecoderState) -> tuple[Tensor, DecoderState]: ...


class Hypothesis(NamedTuple):
    indices: list[int]  # without <BOS> and <EOS>
    score: float  # log P(indices, <EOS>), with the length and coverage penalties


@torch.inference_mode()
def beam_search(
    model: Searchable,
    src: Tensor,
    beam_size: int = 5,
    length_penalty: float = 1.0,
    *,
    length_formula: LengthFormula = "power",
    coverage_penalty: float = 0.0,
    block_repeats: int = 0,
    min_length: int = 1,
    max_lengths: Tensor | None = None,
    banned: Sequence[int] = (),
    start_symbol: int = BOS,
    end_symbol: int = EOS,
) -> list[list[Hypothesis]]:
    """Return the `beam_size` best translations of each row of `src`, best first.

    A finished hypothesis stays in its beam, where it competes with the growing ones, but the model
    reads it no more. A sentence leaves the batch when its whole beam has finished. A translation is
    ended after `max_lengths` tokens (by default twice its source's length, plus 10).
    """
    batch = len(src)
    device = src.device
    limits = length_limits(src) if max_lengths is None else max_lengths
    ended: list[Ended] = []
    sentences = torch.arange(batch, device=device)  # those still being searched
    never = to_device(torch.tensor(list({PAD, BOS, *banned} - {end_symbol})), device)

    # Each beam starts as one hypothesis, and widens as soon as there are enough candidates.
    state = model.start(src)
    tokens = torch.full((batch, 1, 1), start_symbol, device=device)  # (batch, beam, length)
    totals = torch.zeros(batch, 1, device=device)  # log-probabilities, (batch, beam)
    lengths = torch.zeros(batch, 1, device=device)
    finished = torch.zeros(batch, 1, dtype=torch.bool, device=device)
    coverage = (src == PAD)[:, None].float()  # attention so far, (batch, beam, src_len)
    growing = torch.arange(batch, device=device)  # the state's rows, as places in batch × beam

    while len(sentences):
        batch, beam, step = tokens.shape
        log_probs, state = model.step(tokens[:, :, -1].reshape(-1, 1)[growing], state)
        log_probs = log_probs[:, 0].index_fill_(1, never, -math.inf)
        if step <= min_length:
            log_probs[:, end_symbol].fill_(-math.inf)
        if 0 < block_repeats < step:
            log_probs = without_repeats(log_probs, tokens.flatten(0, 1)[growing], block_repeats)
        at_limit = limits[sentences[growing // beam]] < step
        extensions = continuations(log_probs, beam_size, at_limit, end_symbol)
        gains, words = with_finished(*extensions, growing, (batch, beam), end_symbol)

        # Keep the best of all the continuations of all the hypotheses.
        candidates = totals[:, :, None] + gains  # (batch, beam, choices)
        lengths = lengths + ~finished
        ranked = candidates / length_divisor(lengths, length_penalty, length_formula)[:, :, None]
        if coverage_penalty:
            if state.attention is None:
                raise ValueError("a coverage penalty needs a model with attention")
            coverage.view(batch * beam, -1).index_add_(0, growing, state.attention[:, 0].float())
            ranked = ranked + coverage_penalty * uncovered(coverage)[:, :, None]
        scores, best = ranked.flatten(1).topk(min(beam_size, ranked[0].numel()))
        parents = best // gains.size(-1)
        words = words.flatten(1).gather(1, best)
        tokens = torch.cat([tokens.take_along_dim(parents[:, :, None], 1), words[:, :, None]], 2)
        totals = candidates.flatten(1).gather(1, best)
        lengths = lengths.gather(1, parents)
        coverage = coverage.take_along_dim(parents[:, :, None], 1)
        finished = (words == end_symbol) | ~scores.isfinite()

        places = torch.arange(batch, device=device)[:, None] * beam + parents
        is_done = finished.all(1)
        # The one time in a step that a GPU is waited for.
        done_count, growing_count = torch.stack([is_done.sum(), (~finished).sum()]).tolist()
        if done_count:
            going, done = false_first(is_done).split([batch - done_count, done_count])
            ended.append((sentences[done], tokens[done], scores[done]))
            sentences = sentences[going]
            tokens = tokens[going]
            totals = totals[going]
            lengths = lengths[going]
            coverage = coverage[going]
            finished = finished[going]
            places = places[going]
        read = growing
        growing = false_first(finished.flatten())[:growing_count]
        state = state.select(torch.searchsorted(read, places.flatten()[growing]))
    return hypotheses(ended, end_symbol)


def false_first(mask: Tensor) -> Tensor:
    """Return the indices of a mask's false entries, then its true ones. `nonzero` stalls a GPU."""
    return mask.byte().argsort(stable=True)


def length_limits(src: Tensor) -> Tensor:
    return LEAST_RATIO * (src != PAD).sum(1) + SPARE_TOKENS


def continuations(log_probs: Tensor, count: int, at_limit: Tensor, end_symbol: int) -> Choices:
    """Return each row's best next words and their scores. At the length limit, that is <EOS>."""
    gains, words = top_of_many(log_probs, min(count, log_probs.size(-1)))
    ending = pad(log_probs[:, end_symbol, None], (0, gains.size(1) - 1), value=-math.inf)
    must_end = at_limit[:, None]
    return torch.where(must_end, ending, gains), words.masked_fill(must_end, end_symbol)


def with_finished(
    gains: Tensor, words: Tensor, growing: Tensor, shape: tuple[int, int], end_symbol: int
) -> Choices:
    """Return all continuations, (batch, beam, count). A finished hypothesis repeats <EOS>."""
    rows = math.prod(shape)
    count = gains.size(1)
    free = pad(gains.new_zeros(rows, 1), (0, count - 1), value=-math.inf)
    gains = free.index_copy(0, growing, gains)
    words = words.new_full((rows, count), end_symbol).index_copy(0, growing, words)
    return gains.unflatten(0, shape), words.unflatten(0, shape)


def top_of_many(scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Return scores.topk(count). On a CPU it is faster to search only the most promising blocks."""
    size = scores.size(-1)
    whole = size - size % BLOCK
    if not scores.is_cpu or whole <= count * BLOCK:
        return scores.topk(count)
    blocks = scores[..., :whole].unflatten(-1, (-1, BLOCK)).amax(-1).topk(count).indices
    in_blocks = (blocks[..., None] * BLOCK + torch.arange(BLOCK)).flatten(-2)
    left_over = torch.arange(whole, size).expand(*scores.shape[:-1], -1)
    candidates = torch.cat([in_blocks, left_over], -1)
    best, places = scores.gather(-1, candidates).topk(count)
    return best, candidates.gather(-1, places)


def hypotheses(ended: Sequence[Ended], end_symbol: int) -> list[list[Hypothesis]]:
    """Return each sentence's finished beam, without the places that could not be filled."""
    if not ended:
        return []
    _, beam, length = ended[-1][1].shape  # the widest and longest
    tokens = torch.cat([pad(t, (0, length - t.size(2), 0, beam - t.size(1))) for _, t, _ in ended])
    scores = torch.cat([pad(s, (0, beam - s.size(1)), value=-math.inf) for _, _, s in ended])
    order = torch.cat([sentences for sentences, _, _ in ended]).argsort()
    beams = []
    for rows, row_scores in zip(tokens[order].tolist(), scores[order].tolist(), strict=True):
        filled = (pair for pair in zip(rows, row_scores, strict=True) if pair[1] > -math.inf)
        beams.append([Hypothesis(row[1 : row.index(end_symbol, 1)], s) for row, s in filled])
    return beams
