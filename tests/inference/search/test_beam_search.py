"""The one search, against slow and obvious ones."""

import math
from itertools import product

import pytest
import torch
from helpers import ATTENDING, Operators, random_model, random_sentences

from config import BOS, EOS, PAD, SPECIALS, UNK
from data import TextPipeline, Vocab, WordTokenizer
from inference import beam_search
from inference.engines.interface import Output
from inference.plain import with_unknowns_copied
from inference.search.beam import top_of_many

SRC = random_sentences([5, 1, 3])


def rows(src):
    return [row[row != PAD][None] for row in src]


@torch.no_grad()
def forced_score(model, src, indices, length_penalty):
    log_probs = model(src, torch.tensor([[BOS, *indices]]))[0].log_softmax(-1)
    total = sum(float(log_probs[at, index]) for at, index in enumerate([*indices, EOS]))
    return total / (len(indices) + 1) ** length_penalty


@torch.no_grad()
def gnmt_score(model, src, indices, alpha, beta):
    """Equation 14 of Wu et al. (2016)."""
    attention = model.step(torch.tensor([[BOS, *indices]]), model.start(src))[1].attention[0]
    coverage = sum(math.log(min(float(total), 1.0)) for total in attention.sum(0))
    length = (5 + len(indices) + 1) ** alpha / (5 + 1) ** alpha
    return forced_score(model, src, indices, 0) / length + beta * coverage


@torch.no_grad()
def greedy(model, src):
    indices = []
    while len(indices) < 2 * src.size(1) + 10:
        logits = model(src, torch.tensor([[BOS, *indices]]))[0, -1]
        logits[[PAD, BOS] if indices else [PAD, BOS, EOS]] = -math.inf
        if logits.argmax() == EOS:
            break
        indices.append(int(logits.argmax()))
    return indices


@pytest.fixture(params=[0.0, 1.5], ids=["rambling", "terse"])
def model(request, architecture):
    model = random_model(architecture)
    model.classifier.bias.data[EOS] += request.param
    return model


def test_a_beam_of_one_is_greedy(model):
    found = [best.indices for (best,) in beam_search(model, SRC, 1)]
    assert found == [greedy(model, src) for src in rows(SRC)]


def test_batched_equals_alone_and_scores_equal_forced_scoring(model):
    for src, beam in zip(rows(SRC), beam_search(model, SRC, 4, 0.7), strict=True):
        (alone,) = beam_search(model, src, 4, 0.7)
        assert [found.indices for found in beam] == [found.indices for found in alone]
        forced = [forced_score(model, src, found.indices, 0.7) for found in beam]
        assert [found.score for found in beam] == pytest.approx(sorted(forced)[::-1], abs=1e-4)


@pytest.mark.parametrize("length_penalty", [0.0, 1.0])
def test_a_wide_beam_is_exhaustive(architecture, length_penalty):
    model, src = random_model(architecture, vocab_size=6), SRC[:1]
    every = [list(words) for n in (1, 2, 3) for words in product([UNK, 4, 5], repeat=n)]
    scores = {tuple(words): forced_score(model, src, words, length_penalty) for words in every}
    (beam,) = beam_search(model, src, 50, length_penalty, max_lengths=torch.tensor([3]))
    assert {tuple(found.indices): found.score for found in beam} == pytest.approx(scores, abs=1e-4)
    assert [found.score for found in beam] == pytest.approx(sorted(scores.values())[::-1], abs=1e-4)


GNMT = {"length_penalty": 0.6, "length_formula": "gnmt", "coverage_penalty": 0.3}


@pytest.mark.parametrize("architecture", ATTENDING)
def test_gnmts_penalties_in_a_batch_equal_its_equation_alone(architecture):
    model = random_model(architecture)
    model.classifier.bias.data[EOS] += 1.5
    for src, beam in zip(rows(SRC), beam_search(model, SRC, 3, **GNMT), strict=True):
        forced = [gnmt_score(model, src, found.indices, 0.6, 0.3) for found in beam]
        assert [found.score for found in beam] == pytest.approx(sorted(forced)[::-1], abs=1e-3)


def test_with_gnmts_penalties_a_wide_beam_is_exhaustive_and_a_beam_of_one_greedy():
    model, src = random_model("gnmt", vocab_size=6), SRC[:1]
    every = [list(words) for n in (1, 2, 3) for words in product([UNK, 4, 5], repeat=n)]
    every.sort(key=lambda words: -gnmt_score(model, src, words, 0.6, 0.3))
    (beam,) = beam_search(model, src, 50, max_lengths=torch.tensor([3]), **GNMT)
    assert [found.indices for found in beam] == every
    assert beam_search(model, src, 1, **GNMT)[0][0].indices == greedy(model, src)


def test_the_list_is_full_when_the_length_limit_ends_the_search(architecture):
    model = random_model(architecture)
    model.classifier.bias.data[EOS] = -100
    limits = [2, 5, 3]
    beams = beam_search(model, SRC, 6, max_lengths=torch.tensor(limits))
    for beam, limit in zip(beams, limits, strict=True):
        assert len({tuple(found.indices) for found in beam}) == 6
        assert {len(found.indices) for found in beam} == {limit}


def test_specials_and_banned_words_are_never_given():
    model = random_model("lstm")
    model.classifier.bias.data[[PAD, BOS, UNK, EOS]] = 50
    for beam in beam_search(model, SRC, 3, banned=[UNK]):
        assert all(min(found.indices) > EOS for found in beam)


def test_an_unknown_takes_the_most_attended_word_once_and_never_the_end():
    def copies(source, target, **reading):
        vocab = Vocab.from_tokens([*SPECIALS, "a", "b", "c", "d"])
        text = TextPipeline(
            "de", "en", WordTokenizer("de"), WordTokenizer("en"), vocab, vocab, **reading
        )
        target = target.replace("?", SPECIALS[UNK]).split()
        attention = [[0.1, 0.3, 0.0, 0.6]] * len(target)
        return " ".join(
            with_unknowns_copied(Output(target, 0, False, attention), source.split(), text)
        )

    assert copies("a b c", "x ? ?") == "x b a"
    assert copies("a b new", "? x ?") == "new x b"
    assert copies("a", "? ?") == "a a"
    assert copies("a b c d", "? ?", src_inverse=True, src_eos=False) == "a c"


@pytest.mark.parametrize("size", [5, 320, 384, 447, 6195])
def test_the_top_of_many_is_the_plain_top(size):
    scores = torch.randn(7, 3, size, generator=torch.Generator().manual_seed(size))
    scores[0, 0, -3:] += 10  # past the last whole block
    scores[1, 0, :5] += 10  # all in one block
    for found, plain in zip(top_of_many(scores, 5), scores.topk(5), strict=True):
        assert torch.equal(found, plain)


def test_the_search_reads_from_the_device_once_a_step(monkeypatch):
    model, events, tolist = random_model("transformer"), [], torch.Tensor.tolist
    model.seq2seq.decoder.register_forward_hook(lambda *_: events.append("step"))
    monkeypatch.setattr(torch.Tensor, "tolist", lambda self: events.append("read") or tolist(self))
    with Operators() as operators:
        beam_search(model, SRC, 4)
    assert operators.waiting == []
    assert events == ["step", "read"] * events.count("step") + ["read"] * 2  # tokens and scores


def test_the_model_reads_no_finished_hypothesis():
    model, read = random_model("lstm"), []
    model.classifier.bias.data[EOS] += 2
    model.seq2seq.decoder.register_forward_hook(lambda _, inputs, __: read.append(inputs[0]))
    beams = beam_search(model, SRC, 4)
    assert any(len({len(found.indices) for found in beam}) > 1 for beam in beams)
    assert EOS not in torch.cat(read)
