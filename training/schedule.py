"""How long a run is, and its learning rate at each step."""

from config import Config, TrainingConfig


def count_steps(config: TrainingConfig, steps_per_epoch: int) -> int:
    """The shorter of the lengths in epochs and in steps."""
    lengths = []
    if config.max_steps:
        lengths.append(config.max_steps)
    if config.epochs:
        lengths.append(config.epochs * steps_per_epoch)
    return min(lengths)


def learning_rate(config: Config, step: int, total_steps: int, warm_from: int = 0) -> float:
    """The rate after `step` updates. An extended run warms up again from the step `warm_from`."""
    match config.training.schedule:
        case "noam":
            return noam_rate(config.model.hidden_size, config.training.warmup_steps, step + 1)
        case "linear":
            return linear_rate(config.training, step, total_steps, warm_from)
    raise ValueError(f"learning_rate has no case for --schedule {config.training.schedule}")


def noam_rate(width: int, warmup_steps: int, step: int) -> float:
    """d^-0.5 · min(step^-0.5, step · warmup^-1.5), for steps from 1 (Vaswani et al., 2017)."""
    return float(width**-0.5 * min(step**-0.5, step * max(warmup_steps, 1) ** -1.5))


def linear_rate(config: TrainingConfig, step: int, total_steps: int, warm_from: int = 0) -> float:
    """Linear warm-up, a plateau, then linear decay towards zero. Steps count from 0."""
    decay_steps = config.decay_share * total_steps
    warmup_steps = min(config.warmup_steps, total_steps - decay_steps)
    rising = (step + 1 - warm_from) / max(warmup_steps, 1)
    falling = (total_steps - step) / max(decay_steps, 1)
    return config.learning_rate * min(rising, 1.0, falling)
