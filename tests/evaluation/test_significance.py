"""Significant means 5%."""

import numpy as np
import pytest

from evaluation.comparison import LEVEL, Estimate, estimate, metrics_for, resample_counts
from evaluation.seeds import mean_estimate
from evaluation.significance import with_test

SENTENCES = 100


def is_significant(first, second):
    return with_test(first, second).p_value < LEVEL


def mean_score(scores):
    """The estimate of a metric that is the mean of its sentences' scores."""
    return Estimate(scores.mean(), "", resamples=resample_counts(SENTENCES) @ scores / SENTENCES)


def test_equal_systems_differ_in_one_test_of_twenty():
    rng = np.random.default_rng(0)
    pairs = (map(mean_score, rng.gamma(2, size=(2, SENTENCES))) for _ in range(2000))
    assert np.mean([is_significant(*pair) for pair in pairs]) == pytest.approx(0.05, abs=0.015)


@pytest.mark.slow
def test_so_do_equal_systems_by_bleu():
    """Each system gets each sentence from one of two outputs, by the toss of a coin."""
    rng = np.random.default_rng(0)
    words = rng.integers(50, size=(SENTENCES, 8))
    outputs = (np.where(rng.random(words.shape) < 0.3, 99, words) for _ in range(2))
    references, *lines = ([" ".join(map(str, row)) for row in rows] for rows in (words, *outputs))
    bleu = metrics_for(references)["bleu"]
    significant = []
    for _ in range(100):
        coins = rng.random(SENTENCES) < 0.5
        systems = np.where(coins, *lines), np.where(~coins, *lines)
        first, second = (estimate(bleu, system.tolist(), [references]) for system in systems)
        significant.append(is_significant(first, second))
    assert 1 <= sum(significant) <= 9


def test_equal_recipes_do_not_differ_more_often_for_the_luck_of_their_seeds():
    rng = np.random.default_rng(0)

    def three_seeds():
        runs = rng.normal(size=(3, 1)) * 0.3 + rng.normal(size=(3, SENTENCES))
        return mean_estimate(list(map(mean_score, runs)))

    assert np.mean([is_significant(three_seeds(), three_seeds()) for _ in range(500)]) < 0.06


def test_a_real_difference_is_found_and_two_seeds_are_named_as_the_obstacle():
    scores = np.random.default_rng(0).normal(size=SENTENCES)
    assert is_significant(mean_score(scores + 1), mean_score(scores))
    baseline = mean_estimate([mean_score(scores), mean_score(scores + 0.5)])
    idea = mean_estimate([mean_score(scores + 1), mean_score(scores + 1.5)])
    tested = with_test(idea, baseline)
    assert tested.p_value > LEVEL and tested.needs_seeds
