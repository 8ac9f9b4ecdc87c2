"""Several models as one, which gives each token the mean of their probabilities."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from model.interface import DecoderState
from model.seq2seq import TranslationModel


@dataclass(frozen=True)
class EnsembleState:
    states: Sequence[DecoderState]

    @property
    def attention(self) -> Tensor | None:
        """The mean of those members that attend."""
        weights = [state.attention for state in self.states if state.attention is not None]
        return torch.stack(weights).mean(0) if weights else None

    def select(self, rows: Tensor) -> "EnsembleState":
        return EnsembleState([state.select(rows) for state in self.states])


class Ensemble(nn.Module):
    """Its members may have any architectures, but must share their vocabularies."""

    def __init__(self, members: Sequence[TranslationModel]) -> None:
        super().__init__()
        self.members = list(members)
        self.registered = nn.ModuleList(members)  # so that .to() and .eval() reach them

    def start(self, src: Tensor) -> EnsembleState:
        return EnsembleState([member.start(src) for member in self.members])

    def paired(self, state: DecoderState) -> list[tuple[TranslationModel, DecoderState]]:
        assert isinstance(state, EnsembleState)
        return list(zip(self.members, state.states, strict=True))

    def read(self, tokens: Tensor, state: DecoderState) -> EnsembleState:
        return EnsembleState([member.read(tokens, own) for member, own in self.paired(state)])

    def step(self, tokens: Tensor, state: DecoderState) -> tuple[Tensor, EnsembleState]:
        steps = (member.step(tokens, own) for member, own in self.paired(state))
        log_probs, states = zip(*steps, strict=True)
        return torch.stack(log_probs).logsumexp(0) - math.log(len(states)), EnsembleState(states)
