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
    """Averages the probabilities of models of any architectures, with the same vocabularies."""

    def __init__(self, members: Sequence[TranslationModel]) -> None:
        super().__init__()
        self.members = list(members)
        self.registered = nn.ModuleList(members)  # so that .to() and .eval() reach them

    def start(self, src: Tensor) -> EnsembleState:
        return EnsembleState([member.start(src) for member in self.members])

    def step(self, tokens: Tensor, state: DecoderState) -> tuple[Tensor, EnsembleState]:
        assert isinstance(state, EnsembleState)
        all_log_probs = []
        states = []
        for member, past in zip(self.members, state.states, strict=True):
            log_probs, member_state = member.step(tokens, past)
            all_log_probs.append(log_probs)
            states.append(member_state)
        log_mean = torch.stack(all_log_probs).logsumexp(0) - math.log(len(states))
        return log_mean, EnsembleState(states)
