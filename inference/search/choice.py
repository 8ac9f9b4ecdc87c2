"""Choosing between a model's stored search and the options that a user gives."""

from dataclasses import replace
from typing import Any, NamedTuple

from config import MAX_BEAM_SIZE, SamplingConfig, SearchConfig, require

MBR_TEMPERATURE = 0.9  # at a lower one, the samples of a weak model repeat themselves


class SearchChoice(NamedTuple):
    search: SearchConfig
    sampling: SamplingConfig | None
    mbr: int | None


def choose_search(
    stored: SearchConfig,
    beam_size: int | None,
    length_penalty: float | None,
    coverage_penalty: float | None,
    sampling: SamplingConfig | None,
    mbr: int | None,
    raw: bool,
    needs_beam: bool,
) -> SearchChoice:
    """Apply the options that are not None. A model's stored MBR is used only if there are none."""
    require(mbr is None or 2 <= mbr <= MAX_BEAM_SIZE, f"--mbr must be from 2 to {MAX_BEAM_SIZE}.")
    options = {
        "beam_size": beam_size,
        "length_penalty": length_penalty,
        "coverage_penalty": coverage_penalty,
    }
    changes: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    if changes or raw or sampling or mbr or needs_beam:
        changes |= {"mbr_samples": 0, "mbr_beta": SearchConfig.mbr_beta}
    elif stored.mbr_samples:
        sampling = SamplingConfig(MBR_TEMPERATURE)
        mbr = changes["beam_size"] = stored.mbr_samples
    if raw:
        changes["block_repeats"] = 0
    return SearchChoice(replace(stored, **changes), sampling, mbr)
