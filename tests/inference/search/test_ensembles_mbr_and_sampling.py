"""Beside the beam search: ensembles, minimum Bayes risk, sampling and forced scoring."""

import json
import math
from collections import Counter

import pytest
import torch
from helpers import FIXTURES, random_model, random_sentences, with_text
from hypothesis import given
from hypothesis import strategies as st
from sacrebleu.metrics import CHRF
from torch.testing import assert_close

import translate
from config import BOS, EOS, PAD, SamplingConfig, SearchConfig
from data import load_sample
from inference import Translator, beam_search, load_model
from inference.search.forced import force
from inference.search.sampling import sample, top_k_top_p
from inference.text.candidates import copied
from inference.text.searching import by_agreement
from inference.text.traced import Traced
from model import Ensemble
from utils import DolmetschError

SRC, CPU = random_sentences([5, 1, 3]), torch.device("cpu")
LINES = ["Ein Mann steht auf einer Leiter.", "Zwei Kinder toben. Anna hat 17 Hunde.", "", "42"]


@torch.no_grad()
def test_an_ensemble_of_any_architectures_takes_the_mean_probability():
    members = [random_model(name) for name in ("classic-lstm", "transformer", "gnmt")]
    beams = beam_search(Ensemble(members), SRC, 3, length_penalty=0)
    for src, beam in zip(SRC, beams, strict=True):
        for indices, score in beam:
            tgt = torch.tensor([[BOS, *indices]])
            mean = sum(m(src[src != PAD][None], tgt)[0].softmax(-1) for m in members) / 3
            plain = sum(math.log(mean[at, index]) for at, index in enumerate([*indices, EOS]))
            assert score == pytest.approx(plain, abs=1e-3)


@pytest.mark.slow
def test_several_model_flags_make_an_ensemble(command, sample_runs):
    runs = [sample_runs("lstm"), sample_runs("gru")]
    line = "Der Hund sieht die Katze."
    done = command(translate, "--model", runs[0], "--model", runs[1], "--json", line)
    (found,) = json.loads(done.out)["translations"]
    alone = [Translator(run).score([line], [found["text"]])[0].log_probabilities for run in runs]
    mean = torch.tensor(alone).exp().mean(0).log().mean().item()
    assert found["text"] == "The dog sees the cat."
    assert found["score"] == pytest.approx(mean, abs=1e-4)
    assert "Zorblix" in Translator(runs).translate("Zorblix sieht die Katze.")


def test_models_that_share_no_vocabulary_or_reading_are_refused(refusal):
    other = FIXTURES / "format-1" / "transformer"
    assert "share a vocabulary" in refusal(
        translate, "--model", "pretrained", "--model", other, "a"
    )
    model = load_model(other)
    with pytest.raises(DolmetschError, match="--src-inverse"):
        Translator([model, with_text(model, src_inverse=True)])


@pytest.fixture(scope="module")
def candidate():
    return copied(Translator("pretrained").prepare("7").sentences[0])


@given(st.lists(st.text("ab c", max_size=12), min_size=1, max_size=4))
def test_the_expected_chrf_is_sacrebleus(candidate, texts):
    totals = [sum(CHRF().sentence_score(a, [b]).score for b in texts) for a in texts]
    found = by_agreement([candidate._replace(marked=Traced.written(text)) for text in texts], 2)
    expected = {text: total / len(texts) / 100 for text, total in zip(texts, totals, strict=True)}
    assert {each.text: each.score for each in found} == pytest.approx(expected)


@pytest.mark.parametrize("sampling", [None, SamplingConfig()])
def test_mbr_takes_the_candidate_most_like_the_others(sampling):
    options = {"model": "pretrained", "device": "cpu", "sampling": sampling}
    texts = [found.text for found in Translator(**options).translate_n_best(LINES[:1], 8)[0]]
    gains = [sum(CHRF().sentence_score(a, [b]).score for b in texts) / 800 for a in texts]
    ((found,),) = Translator(**options, mbr=8).translate_n_best(LINES[:1], 1)
    assert tuple(found) == (texts[gains.index(max(gains))], pytest.approx(max(gains)))


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, [1, 4, 2, 3]),
        ({"temperature": 0.5}, [1, 16, 4, 9]),
        ({"top_k": 3}, [0, 4, 2, 3]),
        ({"top_k": 99}, [1, 4, 2, 3]),
        ({"top_p": 0.6}, [0, 4, 0, 3]),
        ({"top_p": 0}, [0, 1, 0, 0]),
        ({"top_k": 2, "top_p": 0.5}, [0, 1, 0, 0]),
    ],
)
def test_the_distribution_is_narrowed(settings, expected):
    probs = top_k_top_p(torch.tensor([0.1, 0.4, 0.2, 0.3]).log(), SamplingConfig(**settings))
    assert_close(probs, torch.tensor(expected) / sum(expected))


def test_samples_follow_the_models_distribution():
    model, count = random_model("gru"), 2000
    samples = sample(
        model, SRC[1:2, :2].repeat(count, 1), SamplingConfig(), [[n] for n in range(count)]
    )
    logits = model(SRC[1:2, :2], torch.tensor([[BOS]]))[0, 0].detach()
    logits[[PAD, BOS, EOS]] = -math.inf
    firsts = Counter(indices[0] for indices, _ in samples)
    assert [firsts[n] / count for n in range(12)] == pytest.approx(
        logits.softmax(0).tolist(), abs=0.03
    )


def test_sampling_from_the_top_one_is_greedy(architecture):
    model = random_model(architecture)
    greedy = [best for (best,) in beam_search(model, SRC, 1, 0)]
    samples = sample(model, SRC, SamplingConfig(top_k=1), [[0], [1], [2]])
    assert [each.indices for each in samples] == [each.indices for each in greedy]
    assert [each.score for each in samples] == pytest.approx([e.score for e in greedy], abs=1e-4)


def test_samples_depend_on_the_seed_and_not_on_the_batch(command):
    def samples(*flags):
        flags = "--model", "pretrained", "--temperature", 1.2, "--device", "cpu", *flags
        return command(translate, *flags, *LINES, *LINES[:1] * 3).out.split("\n")

    first = samples()
    assert first == samples("--batch-size", 1) != samples("--seed", 2)
    assert "17" in first[1] and first[2:4] == LINES[2:] and len(set(first[4:7])) > 1


@pytest.mark.parametrize("penalties", [(1.0, "power", 0.0), (0.6, "gnmt", 0.3)])
def test_forced_scores_are_the_searchs(penalties):
    model, config = random_model("gnmt"), SearchConfig(3, *penalties)
    beams = beam_search(
        model, SRC, 3, penalties[0], length_formula=penalties[1], coverage_penalty=penalties[2]
    )
    found = [
        (src[src != PAD].tolist(), h) for src, beam in zip(SRC, beams, strict=True) for h in beam
    ]
    readings = force(model, [(src, [BOS, *h.indices, EOS]) for src, h in found], config, CPU)
    assert [r.score for r in readings] == pytest.approx([h.score for _, h in found], abs=1e-4)


def test_scoring_finds_a_corpus_bad_pairs(preset, sample_runs):
    val, translator = load_sample().val, Translator(sample_runs(preset))
    good, bad = (translator.score(val.sources[:20], val.targets[at : at + 20]) for at in (0, 1))
    assert all(right.score > wrong.score for right, wrong in zip(good, bad, strict=True))


def test_a_given_pair_scores_as_the_search_scored_it(command, refusal, tmp_path):
    line, path = "Zorblix trägt 48817 Äpfel.", tmp_path / "targets"
    ((text, score),) = Translator("pretrained", engine="torch").translate_n_best([line], 1)[0]
    path.write_text(f"{text}\n{text.replace('48817', '48818')}\n\n", encoding="utf-8")
    flags = "--model", "pretrained", "--score", path
    right, *wrong = map(float, command(translate, *flags, line, line, line).out.split())
    assert max(wrong) + 0.5 < right == pytest.approx(score, abs=1e-3)
    assert "has 2 lines but" in refusal(translate, *flags, line, line)
    assert "limit of 2,000 tokens" in refusal(translate, *flags, line, line, "Hund " * 2001)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--top-p", 2], "--top-p"),
        (["--temperature", 0], "--temperature"),
        (["--mbr", 1], "--mbr"),
        (["--sample", "--engine", "ctranslate2"], "sampling"),
        (["--score", "x", "--mbr", 3], "drop --mbr"),
    ],
)
def test_a_wrong_setting_is_refused(flags, cause, refusal):
    assert cause in refusal(translate, "--model", "pretrained", "Ein Hund.", *flags)
