"""The plain update, wrapped in the speed tricks that suit the device."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from config import TrainingConfig
from data import CorpusLoader
from data.batch import Batch
from model import TranslationModel
from model.layers import taking_shortcuts
from training.fast.replay import Replay, can_replay
from training.fast.sampled_softmax import choose_selection
from training.fast.shapes import plan_shapes
from training.fast.substitution import computing_with
from training.fast.weight_casts import converted_weights
from training.loss import Criterion
from training.step import Trainer


class FastTrainer(Trainer):
    """On a CPU, it computes fewer logits. On a GPU, it replays each update as a CUDA graph.

    `skips_padding` is for batches whose sentences differ much in length.
    """

    def __init__(
        self,
        model: TranslationModel,
        config: TrainingConfig,
        device: torch.device,
        dtype: torch.dtype,
        *,
        skips_padding: bool = False,
    ) -> None:
        super().__init__(model, config, device, dtype)
        self.replay = Replay(model.parameters(), device, can_replay(model, config, device, dtype))
        self.rates = torch.zeros(len(self.optimizer.param_groups), device=device)
        self.rate_of_each_group = self.rates.unbind()
        self.selection = choose_selection(model, super().batch_loss, config, skips_padding)
        if self.selection:
            self.softmax_share = self.selection.share

    def batch_loss(self, batch: Batch, criterion: Criterion | None = None) -> Tensor:
        with taking_shortcuts():
            if self.selection and self.model.training:
                return self.selection.loss(self.model, super().batch_loss, batch)
            if self.is_mixed and self.device.type == "cuda":
                with computing_with(self.model, converted_weights(self.model, self.dtype)):
                    return super().batch_loss(batch, criterion)
            return super().batch_loss(batch, criterion)

    def update_on_device(self, batch: Batch) -> Tensor:
        if self.device.type != "cuda":
            return super().update_on_device(batch)
        with self.rates_on_device():
            return self.replay.run(self.update, batch)

    @contextmanager
    def rates_on_device(self) -> Iterator[None]:
        """Give the optimizer its learning rates as tensors, since a graph would freeze a number."""
        groups = self.optimizer.param_groups
        rates = [group["lr"] for group in groups]
        if len(rates) != len(self.rates):  # a group has been added
            self.rates = self.rates.new_zeros(len(rates))
            self.rate_of_each_group = self.rates.unbind()
        self.rates.fill_(rates[0])
        for group, rate, tensor in zip(groups, rates, self.rate_of_each_group, strict=True):
            if rate != rates[0]:
                tensor.fill_(rate)
            group.update(lr=tensor, capturable=self.replay.is_on)
        try:
            yield
        finally:
            for group, rate in zip(groups, rates, strict=True):
                group.update(lr=rate, capturable=False)

    def prepare(self, loader: CorpusLoader, update_size: int, steps: int) -> None:
        if self.replay.is_on:
            self.replay.shapes = plan_shapes(loader.batch_shapes(update_size), steps)

    def notes(self) -> list[str]:
        if not self.replay.is_on:
            return []
        return [
            "Steps are replayed as CUDA graphs, so their Python code rarely runs. "
            "Add --no-replay to use prints, hooks or a debugger."
        ]

    def has_one_time_work(self) -> bool:
        return self.replay.is_on and not self.replay.was_only_replayed

    def free_memory(self) -> bool:
        was_replaying = self.replay.is_on
        self.replay.close()
        return was_replaying
