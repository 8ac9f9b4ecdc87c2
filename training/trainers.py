"""Choosing a run's trainer and its number format."""

import torch

from config import Config
from model import TranslationModel
from training.fast.replay import can_replay
from training.fast.trainer import FastTrainer
from training.step import Trainer
from utils.devices import choose_dtype

# Parameters times the tokens of a batch. By estimate, a T4 replays such a step in fp32 in the 30 ms
# that Python needs to launch it in fp16.
MOST_WORK_IN_FP32 = 2e10


def make_trainer(model: TranslationModel, config: Config, device: torch.device) -> Trainer:
    dtype = dtype_for(model, config, device)
    if config.training.plain_step:
        return Trainer(model, config.training, device, dtype)
    has_random_batches = bool(config.data.batch_size)
    return FastTrainer(model, config.training, device, dtype, skips_padding=has_random_batches)


def dtype_for(model: TranslationModel, config: Config, device: torch.device) -> torch.dtype:
    """Choose the number format. On a GPU without bf16, auto takes fp32 where fp16 would not do."""
    training = config.training
    dtype = choose_dtype(device, training.precision)
    if dtype != torch.float16 or training.precision != "auto":
        return dtype
    if getattr(model, "overflows_fp16", False):  # as T5's activations do
        return torch.float32
    is_small = model.count_parameters() * config.data.batch_tokens <= MOST_WORK_IN_FP32
    if is_small and can_replay(model, training, device, torch.float32):
        return torch.float32
    return dtype
