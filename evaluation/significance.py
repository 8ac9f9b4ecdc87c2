"""The one test of significance: a two-sided paired bootstrap (Koehn, 2004), also over seeds.

A difference between two scores has two sources of chance. Resampling the test set covers the choice
of sentences. Student's t times a mean's standard error covers the seeds (Behrens, 1929), and suits
few of them. The p-value is the share of the draws in which chance alone gives as large a
difference, in either direction.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evaluation.comparison import LEVEL, RESAMPLES, SEED, Estimate, Scored, Scores


def against(scored: Sequence[Scored], baseline: int) -> list[Scored]:
    """Test each system against the one at this index, in every metric."""
    tested = list(scored)
    for row, system in enumerate(scored):
        if row != baseline:
            estimates = {
                metric: with_test(estimate, scored[baseline].estimates[metric])
                for metric, estimate in system.estimates.items()
            }
            tested[row] = replace(system, estimates=estimates)
    return tested


def with_test(estimate: Estimate, baseline: Estimate) -> Estimate:
    assert estimate.resamples is not None and baseline.resamples is not None
    difference = estimate.score - baseline.score
    resampled = estimate.resamples - baseline.resamples
    by_sentences = resampled - resampled.mean()
    rng = np.random.default_rng(SEED)
    by_seeds = seed_errors(estimate, rng) - seed_errors(baseline, rng)
    p_value = share_as_far(by_sentences + by_seeds, difference)
    needs_seeds = share_as_far(by_sentences, difference) < LEVEL <= p_value
    return replace(estimate, p_value=p_value, needs_seeds=needs_seeds)


def seed_errors(estimate: Estimate, rng: np.random.Generator) -> Scores:
    """Draw how far a mean over seeds may lie from the mean of all possible seeds."""
    if estimate.runs == 1:
        return np.zeros(RESAMPLES)
    assert estimate.margin is not None
    standard_error = estimate.margin / np.sqrt(estimate.runs)
    errors: Scores = standard_error * rng.standard_t(estimate.runs - 1, RESAMPLES)
    return errors


def share_as_far(errors: Scores, difference: float) -> float:
    count = int((abs(errors) >= abs(difference)).sum())
    return (count + 1) / (len(errors) + 1)
