"""CTranslate2 beside torch: agreement, the conversion's cache, the export and the shortlist."""

import shutil
import sys
from dataclasses import replace

import ctranslate2
import pytest
import sentencepiece
import torch
from helpers import FIXTURES, ROOT, quick_first, run_python, with_text

import translate
from config import BOS, PAD, UNK
from data import load_multi30k, load_sample
from inference import Translator, export_ctranslate2, load_model, save_model
from inference.engines import ctranslate2_engine as engine
from inference.engines.shortlist import ALWAYS, learn_shortlist
from model import TranslationModel
from utils import score_corpus
from utils.devices import on_each_core

TRANSFORMERS = quick_first(["transformer", "classic-transformer"], "transformer")
LINES = [*load_sample().val.sources[:40], "Der quaxige Hund sieht 17 Katzen.", "Der <EOS> Hund."]


@pytest.fixture
def user_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(engine, "user_cache", lambda: tmp_path / "user")
    return tmp_path / "user"


def on_both(folder, **options):
    return [
        Translator(folder, engine=name, precision="fp32", **options)
        for name in ("torch", "ctranslate2")
    ]


@pytest.mark.parametrize("preset", TRANSFORMERS)
@pytest.mark.parametrize("beam_size", [1, 4])
def test_the_engines_agree_in_fp32(preset, beam_size, sample_runs):
    ours, theirs = (
        [best for (best,) in translator.translate_n_best(LINES[: 40 if beam_size > 1 else None], 1)]
        for translator in on_both(sample_runs(preset), beam_size=beam_size)
    )
    assert [best.text for best in ours] == [best.text for best in theirs]
    # CTranslate2 gives the other tokens the little probability of those that are ruled out.
    assert [best.score for best in ours] == pytest.approx([best.score for best in theirs], abs=0.01)


def test_blocking_repeats_leaves_a_score_the_models_own(sample_runs, tmp_path):
    model = load_model(sample_runs("transformer"))
    save_model(replace(model, search=replace(model.search, block_repeats=1)), tmp_path)
    ours, theirs = on_both(tmp_path, beam_size=1)
    found = ([best for (best,) in each.translate_n_best(LINES[:20], 1)] for each in (ours, theirs))
    for exact, other in zip(*found, strict=True):
        assert (other.text, other.score) == (exact.text, pytest.approx(exact.score, abs=0.01))


@pytest.mark.parametrize("preset", TRANSFORMERS)
def test_they_agree_on_random_weights_with_unknowns_and_up_to_the_limit(
    preset, sample_runs, tmp_path
):
    model = load_model(sample_runs(preset))
    torch.manual_seed(0)
    for weight in model.network.parameters():
        torch.nn.init.normal_(weight, std=0.3)
    model.network.classifier.bias.data[[PAD, BOS, UNK]] = torch.tensor([9.0, 9.0, 3.0])
    save_model(with_text(model, src_inverse=True), tmp_path)
    ours, theirs = on_both(tmp_path, beam_size=1)
    assert ours.translate(LINES[-8:]) == theirs.translate(LINES[-8:])
    assert ours.cut_short == theirs.cut_short > 0


@pytest.mark.parametrize("rotary", [False, True])
def test_they_agree_on_positions(rotary, tmp_path):
    model = load_model("pretrained")  # random weights would write the same at any position
    network = TranslationModel(replace(model.network.config, rotary=rotary))
    network.load_state_dict(model.network.state_dict())
    save_model(replace(model, network=network), tmp_path)
    ours, theirs = on_both(tmp_path, beam_size=1)
    assert ours.translate(LINES[:20]) == theirs.translate(LINES[:20])


def test_in_int8_a_batch_changes_nothing():
    translator = Translator("pretrained", engine="ctranslate2")
    assert translator.translate(LINES) == [translator.translate(line) for line in LINES]


def test_auto_takes_ctranslate2_where_it_applies():
    def name(model, **options):
        return Translator(model, device="cpu", **options).engine.name

    assert name("pretrained") == "ctranslate2"
    assert name("pretrained", coverage_penalty=0.1) == "torch"
    assert name(load_model("pretrained")) == "torch"
    assert name(FIXTURES / "format-1" / "lstm") == "torch"


def test_a_large_job_stays_on_ctranslate2_without_a_gpu_that_torch_can_use(monkeypatch):
    monkeypatch.setattr(ctranslate2, "get_cuda_device_count", lambda: 1)
    monkeypatch.setattr("inference.engines.choice.GPU_WORK", 1)
    assert Translator("pretrained").engine.name == "ctranslate2"


def test_torch_works_without_ctranslate2(monkeypatch):
    monkeypatch.setitem(sys.modules, "ctranslate2", None)  # so that importing it fails
    translator = Translator(FIXTURES / "format-3" / "transformer", device="cpu")
    assert translator.engine.name == "torch" and "<b>" in translator.translate("Der <b>Hund</b> da")
    with pytest.raises(ValueError, match="pip install ctranslate2"):
        Translator("pretrained", engine="ctranslate2")


def test_the_engines_give_the_same_details():
    ours, theirs = (each.inspect(LINES[:1])[0][0] for each in on_both("pretrained", beam_size=1))
    (first,), (second,) = ours.sentences, theirs.sentences
    assert (ours.alignment, first.tokens) == (theirs.alignment, second.tokens)
    assert first.probabilities == pytest.approx(second.probabilities, abs=0.01)
    torch.testing.assert_close(first.attention, second.attention, atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (
            ["--model", FIXTURES / "format-1" / "lstm", "--engine", "ctranslate2"],
            "only a Transformer",
        ),
        (["--model", FIXTURES / "format-1" / "lstm", "--shortlist"], "only a Transformer"),
        (["--model", FIXTURES / "format-1" / "transformer", "--shortlist"], "no shortlist.json"),
        (["--engine", "torch", "--shortlist"], "needs --engine ctranslate2"),
        (["--engine", "ctranslate2", "--coverage-penalty", 1], "coverage"),
        (["--engine", "ctranslate2", "--device", "cuda"], "only on the CPU"),
        (["--export-ctranslate2", "out"], "translates nothing"),
    ],
)
def test_what_does_not_apply_is_refused(flags, cause, refusal, empty_cache):
    assert cause in refusal(translate, "Ein Hund.", *flags)


def test_after_the_conversion_neither_torch_nor_spacy_is_imported(tmp_path):
    line = "Ein <b>Hund</b> trägt 1.500 Bälle."
    expected = Translator("pretrained", device="cpu").translate(line)
    flags = "--model", "pretrained", "--device", "cpu", line
    done = run_python("-X", "importtime", ROOT / "translate.py", *flags, cwd=tmp_path)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert done.stdout == f"{expected}\n"
    assert "ctranslate2" in imported and not imported & {"torch", "spacy"}
    assert not list(tmp_path.iterdir())


def test_a_conversion_is_keyed_on_the_weights_and_mended(sample_runs, user_cache, tmp_path):
    copy = shutil.copytree(sample_runs("transformer") / "model", tmp_path / "copy")
    before = Translator(sample_runs("transformer"), device="cpu").translate(LINES[0])
    (stored,) = user_cache.glob("*/model.bin")
    stored.write_bytes(stored.read_bytes()[:1000])
    assert Translator(copy, device="cpu").translate(LINES[0]) == before
    assert len(list(user_cache.iterdir())) == 1
    model = load_model(copy)
    model.network.classifier.bias.data[model.text.tgt_vocab["▁dog"]] = 99
    save_model(model, copy)
    assert Translator(copy, device="cpu").translate(LINES[0]).startswith("Dog dog dog")


def test_a_cache_that_cannot_be_written_costs_only_time(sample_runs, user_cache, caplog):
    user_cache.write_text("a file, in the folder's way")
    translator = Translator(sample_runs("transformer"), device="cpu")
    assert translator.translate("Der Hund sieht die Katze.") == "The dog sees the cat."
    assert "cannot be kept" in caplog.text


def test_stock_ctranslate2_translates_with_the_export(command, refusal, tmp_path):
    flags = "--model", "pretrained", "--export-ctranslate2", tmp_path / "out"
    command(translate, *flags)
    pieces = sentencepiece.SentencePieceProcessor(str(tmp_path / "out" / "sentencepiece.model"))
    line = "Ein großer Hund rennt über die Straße."
    source = [*pieces.encode(line, out_type=str), "<2en>"]
    for use_vmap in (False, True):
        stock = ctranslate2.Translator(str(tmp_path / "out"))
        (result,) = stock.translate_batch([source], beam_size=1, use_vmap=use_vmap)
        ours = Translator(
            "pretrained", beam_size=1, precision="fp32", shortlist=use_vmap, device="cpu"
        )
        assert pieces.decode(result.hypotheses[0]) == ours.translate(line)
    (untagged,) = stock.translate_batch([source[:-1]], beam_size=1)
    assert "dog" in pieces.decode(untagged.hypotheses[0])
    assert "not an empty folder" in refusal(translate, *flags)


def test_an_export_folds_case_if_its_model_does(sample_runs, tmp_path):
    export_ctranslate2(sample_runs("transformer"), tmp_path / "out")
    pieces = sentencepiece.SentencePieceProcessor(str(tmp_path / "out" / "sentencepiece.model"))
    expected = load_model(sample_runs("transformer")).text.default.source_tokens("der große Hund")
    assert pieces.encode("Der GROẞE Hund", out_type=str) == expected


def test_a_shortlist_has_common_tokens_and_each_words_translation(monkeypatch):
    monkeypatch.setattr("inference.engines.shortlist.COMMON", 1)
    pairs = [("der Hund", "the dog"), ("der Ball", "the ball"), ("Hund", "dog"), ("der", "the")]
    shortlist = learn_shortlist([(source.split(), target.split()) for source, target in pairs])
    assert shortlist == {ALWAYS: ["the"], "Ball": ["ball"], "Hund": ["dog"]}


def test_a_run_has_a_shortlist_and_the_search_keeps_to_it(sample_runs, tmp_path):
    run, line = sample_runs("transformer"), "Der Hund sieht die Katze."
    assert Translator(run, shortlist=True).translate(line) == "The dog sees the cat."
    model = load_model(run)
    without = {key: [t for t in tokens if t != "▁dog"] for key, tokens in model.shortlist.items()}
    save_model(replace(model, shortlist=without), tmp_path)
    assert Translator(tmp_path, shortlist=True).translate(line) != "The dog sees the cat."


def test_int8_and_the_shortlist_cost_the_bundled_model_little(multi30k):
    val = load_multi30k().val
    options = [{"engine": "torch"}, {"engine": "ctranslate2"}, {"shortlist": True}]
    translations = (Translator("pretrained", **each).translate(val.sources) for each in options)
    plain, int8, shortlisted = (score_corpus(each, val.targets)["bleu"] for each in translations)
    assert int8 >= plain - 0.4 and shortlisted >= plain - 1.2


def test_a_job_on_each_core_gives_the_plain_results_and_restores_the_threads():
    torch.set_num_threads(2)
    try:
        results = list(on_each_core(lambda n: (n, torch.get_num_threads()), range(9)))
        assert (results, torch.get_num_threads()) == ([(n, 1) for n in range(9)], 2)
    finally:
        torch.set_num_threads(1)
