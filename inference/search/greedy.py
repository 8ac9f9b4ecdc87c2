"""Greedy decoding from indices to indices, as the textbooks have it."""

from torch import Tensor

from config import BOS, EOS, PAD
from inference.search.beam import beam_search
from model import TranslationModel
from utils.devices import evaluating


def greedy_decode(
    model: TranslationModel, src_in: Tensor, start_symbol: int = BOS, end_symbol: int = EOS
) -> list[int]:
    """Translate one sentence, [1, src_len]. The result has no <BOS> or <EOS>."""
    if src_in.ndim != 2 or len(src_in) != 1:
        cause = f"src_in must be one sentence, [1, src_len], not {list(src_in.shape)}"
        raise ValueError(f"{cause}; greedy_decode_batch takes several")
    return greedy_decode_batch(model, src_in, start_symbol, end_symbol)[0]


def greedy_decode_batch(
    model: TranslationModel, src: Tensor, start_symbol: int = BOS, end_symbol: int = EOS
) -> list[list[int]]:
    """Decode each row greedily and without dropout, up to twice its source's length."""
    src = src.to(model.classifier.weight.device)
    with evaluating(model):
        beams = beam_search(
            model,
            src,
            beam_size=1,
            min_length=0,
            max_lengths=2 * (src != PAD).sum(1),
            start_symbol=start_symbol,
            end_symbol=end_symbol,
        )
    return [best.indices for (best,) in beams]
