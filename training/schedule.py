"""How long a run is, and its learning rate at each step."""

from config import TrainingConfig


def count_steps(config: TrainingConfig, steps_per_epoch: int) -> int:
    """The shorter of the lengths in epochs and in steps."""
    lengths = [config.max_steps, config.epochs and config.epochs * steps_per_epoch]
    return min(length for length in lengths if length)


def learning_rate(config: TrainingConfig, step: int, total_steps: int) -> float:
    """Linear warm-up, a plateau, then linear decay towards zero. Steps count from 0."""
    decay_steps = config.decay_share * total_steps
    warmup_steps = min(config.warmup_steps, total_steps - decay_steps)
    rising = (step + 1) / max(warmup_steps, 1)
    falling = (total_steps - step) / max(decay_steps, 1)
    return config.learning_rate * min(rising, 1.0, falling)
