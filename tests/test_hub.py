"""Hugging Face models: a tiny one of each family, beside transformers' own results."""

import json
import os
import shutil
from functools import cache
from types import SimpleNamespace

import pytest
import requests
import torch
from helpers import ROOT, quick_first, results_of, run_python, same_weights, write_pairs
from open_models import LANGS, LINES, PAIRS, transformers, write_model
from serving import serving

import evaluate
import translate
from config import SPECIALS, UNK
from inference import Translator, find_model
from inference.engines.interface import Output
from train import fit, train
from training import resume_run
from utils import DolmetschError

pytestmark = pytest.mark.usefixtures("no_curves")


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return cache(lambda family: write_model(family, tmp_path_factory.mktemp(family)))


@pytest.fixture(params=quick_first(["marian", "t5", "m2m100", "nllb"], "t5"))
def family(request):
    return request.param


def stock(folder, family):
    """transformers' own network and tokenizer, and what each family is told beside the text."""
    codes = {"m2m100": ("de", "en", "__en__"), "nllb": ("deu_Latn", "eng_Latn", "eng_Latn")}
    langs = dict(zip(LANGS, codes.get(family, ()), strict=False))
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **langs)
    return SimpleNamespace(
        network=transformers.AutoModelForSeq2SeqLM.from_pretrained(folder),
        tokenizer=tokenizer,
        prefix="translate German to English: " if family == "t5" else "",
        forced=[tokenizer.convert_tokens_to_ids(codes[family][2])] if langs else [],
    )


def generated(theirs, line, limit):
    config, source = (
        theirs.network.config,
        theirs.tokenizer(theirs.prefix + line, return_tensors="pt"),
    )
    (ids,) = theirs.network.generate(
        **source,
        decoder_input_ids=torch.tensor([[config.decoder_start_token_id, *theirs.forced]]),
        max_new_tokens=limit,
        min_new_tokens=1,
        suppress_tokens=[config.pad_token_id],
    )
    return " ".join(
        theirs.tokenizer.decode(ids[1 + len(theirs.forced) :], skip_special_tokens=True).split()
    )


def limit_of(translator, line):
    text = translator.text
    return text.length_limit(len(text.encode_source(text.source_tokens(line))))


def test_greedy_output_and_forced_scores_are_transformers_own(family, folders):
    theirs = stock(folders(family), family)
    ours = Translator(folders(family), engine="torch", raw=True, beam_size=1, **LANGS)
    assert ours.translate(LINES) == [generated(theirs, x, limit_of(ours, x)) for x in LINES]
    for (source, target), found in zip(
        PAIRS, ours.score(*zip(*PAIRS[:3], strict=True)), strict=False
    ):
        pair = theirs.tokenizer(theirs.prefix + source, text_target=target, return_tensors="pt")
        log_probs = theirs.network(**pair).logits[0].log_softmax(-1)
        expected = log_probs.gather(1, pair["labels"].T).flatten()[len(theirs.forced) :]
        assert found.log_probabilities == pytest.approx(expected.tolist(), abs=1e-4)


def test_a_character_that_the_model_cannot_write_is_reported(folders, monkeypatch):
    translator = Translator(folders("t5"), engine="torch")
    tokens = translator.text.tgt_tokenizer("The dog")
    for extra in [], [SPECIALS[UNK]]:
        beams = [[Output([*tokens, *extra], -1.0, is_cut_short=False)]]
        monkeypatch.setattr(translator.engine, "search", lambda *_, beams=beams: beams)
        (found,) = translator.translate_n_best(LINES[:1], 1)[0]
        assert found.text == "The dog"
        assert any("character is missing" in line for line in found.warnings) == bool(extra)


def test_a_beam_scores_as_forced_decoding_does(family, folders):
    translator = Translator(folders(family), engine="torch", raw=True, **LANGS)
    for found in translator.inspect(LINES[:1], 3)[0]:
        (step,) = found.sentences
        assert torch.tensor(step.probabilities).log().mean() == pytest.approx(found.score, abs=1e-3)


@pytest.fixture(scope="module")
def tuned(folders, tmp_path_factory):
    @cache
    def get(family):
        folder = tmp_path_factory.mktemp("tuned")
        data = write_pairs(folder / "pairs.tsv", PAIRS)
        settings = {"learning_rate": 0.02, "epochs": 2, "beam_size": 1, "select_by": "loss"}
        train(data=data, init_from=folders(family), out=folder / "run", **settings, **LANGS)
        return folder / "run"

    return get


def test_a_fine_tuned_model_is_the_same_on_both_engines_and_in_stock_transformers(family, tuned):
    run = tuned(family)
    assert results_of(run)["best_epoch"] == 2 and results_of(run)["parent_revision"]
    ours, fast = (
        Translator(run, engine=engine, precision="fp32", raw=True) for engine in ("torch", "auto")
    )
    theirs = stock(run / "model", family)
    expected = [generated(theirs, line, limit_of(ours, line)) for line in LINES]
    assert fast.engine.name == "ctranslate2"
    assert ours.translate(LINES) == fast.translate(LINES) == expected
    ((first,),), ((second,),) = ours.inspect(LINES[:1]), fast.inspect(LINES[:1])
    assert first.sentences[0].probabilities == pytest.approx(
        second.sentences[0].probabilities, abs=0.01
    )


def test_fine_tuning_resumes_exactly_without_its_parent(folders, tuned, tmp_path, monkeypatch):
    parent, whole = shutil.copytree(folders("t5"), tmp_path / "parent"), resume_run(tuned("t5"))
    names = "data", "learning_rate", "epochs", "beam_size", "select_by"
    settings = {name: whole.config.settings()[name] for name in names}
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        step, calls = type(whole.trainer).step, iter(range(whole.progress.step - 3, -1, -1))
        patch.setattr(type(whole.trainer), "step", lambda *given: 1 / next(calls) and step(*given))
        train(init_from=parent, out=tmp_path / "run", checkpoint_minutes=0.0, **settings)
    shutil.rmtree(parent)
    fit(resumed := resume_run(tmp_path / "run"))
    assert same_weights(resumed.trainer.model, whole.trainer.model)


@pytest.mark.parametrize("engine", ["torch", "ctranslate2"])
def test_our_text_handling_applies(family, engine, tuned):
    translator = Translator(tuned(family), engine=engine, glossary={"Katze": "tabby"})
    ((found,),) = translator.translate_n_best(["- Der <b>Hund</b> sieht 1.500 Katze 🍏."], 1)
    assert found.text.startswith("- ") and 0 < found.confidence < 1
    assert [found.text.count(kept) for kept in ("<b>", "</b>", "1,500", "tabby", "🍏")] == [1] * 5


def test_it_is_scored_served_and_teaches(folders, tuned, command, tmp_path):
    model, data = folders("m2m100"), write_pairs(tmp_path / "pairs.tsv", PAIRS[:20])
    flags = "--data", data, "--src-lang", "de", "--tgt-lang", "en", "--beam-size", 1, "--json"
    assert len(json.loads(command(evaluate, "--model", model, tuned("t5"), *flags).out)) == 2
    translator = Translator(model, **LANGS)
    with serving(translator) as url:
        ask = {"q": LINES[0], "source": "de", "target": "en"}
        answer = requests.post(f"{url}/translate", json=ask, timeout=60).json()
    assert answer["translatedText"] == translator.translate(LINES[0])
    (tmp_path / "mono.en").write_text("The dog sees the big cat.")
    others = {"teacher": tuned("t5"), "back_model": model, "back_translate": tmp_path / "mono.en"}
    results = train(data=data, out=tmp_path / "run", max_steps=1, max_ratio=99.0, **others)
    assert results["train_pairs"] == 18 + 18 + 1


def test_after_the_conversion_neither_torch_nor_a_network_is_imported(folders, tmp_path):
    expected = Translator(folders("marian"), device="cpu").translate(LINES[0])
    flags = "--model", folders("marian"), "--device", "cpu", LINES[0]
    done = run_python("-X", "importtime", ROOT / "translate.py", *flags, cwd=tmp_path)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert done.stdout == f"{expected}\n"
    assert not [name for name in imported if name == "torch" or ".modeling_" in name]


class Payload:
    def __reduce__(self):
        return os.mkdir, ("executed",)


@pytest.mark.parametrize("engine", ["torch", "ctranslate2"])
def test_a_pickle_opens_only_as_tensors(engine, folders, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = shutil.copytree(folders("marian"), tmp_path / "old")
    weights = stock(folder, "marian").network.state_dict()
    (folder / "model.safetensors").unlink()
    torch.save(weights, folder / "pytorch_model.bin")
    found, expected = (
        Translator(f, engine=engine).translate(LINES) for f in (folder, folders("marian"))
    )
    assert found == expected
    torch.save(weights | {"payload": Payload()}, folder / "pytorch_model.bin")
    with pytest.raises(DolmetschError, match="could run code"):
        Translator(folder, engine=engine)
    assert not (tmp_path / "executed").exists()


def test_mistakes_get_one_message(folders, refusal, tmp_path, monkeypatch):
    def cause(model, *flags):
        return refusal(translate, "--model", model, "Hund", *flags)

    (tmp_path / "config.json").write_text('{"model_type": "gpt2"}')
    assert "decoder alone" in cause(tmp_path)
    assert "give --src-lang and --tgt-lang" in cause(folders("nllb"))
    assert "cannot translate de to xx" in cause(
        folders("m2m100"), "--src-lang", "de", "--tgt-lang", "xx"
    )
    assert "only de to en" in cause(folders("marian"), "--tgt-lang", "fr")
    assert "only 64 positions" in cause(folders("marian"), "Hund " * 70, "--raw")
    assert "hf:OWNER/NAME" in cause("hf:t5-small")
    monkeypatch.setattr("inference.hub.families.find_spec", lambda _: None)
    assert "[hub]" in cause(folders("t5"))


@pytest.fixture
def hub(folders, tmp_path, monkeypatch):
    """Stands in for the hub's client, with a cache in tmp_path, and records what is fetched."""
    client = pytest.importorskip("huggingface_hub")
    snapshot, fetched = tmp_path / "snapshots" / "c0ffee", []
    files = [*(path.name for path in folders("t5").iterdir()), "pytorch_model.bin", "modeling.py"]

    def download(repository, revision, allow_patterns):
        snapshot.mkdir(parents=True, exist_ok=True)
        fetched.extend(
            shutil.copy(folders("t5") / name, snapshot) and name for name in allow_patterns
        )
        return str(snapshot / "config.json")

    def cached(*_, **__):
        return str(snapshot / "config.json") if snapshot.exists() else None

    monkeypatch.setattr(client, "try_to_load_from_cache", cached)
    monkeypatch.setattr(client, "list_repo_files", lambda *_, **__: files)
    monkeypatch.setattr(client, "snapshot_download", download)
    monkeypatch.setattr(
        client, "hf_hub_download", lambda r, name, revision: download(r, revision, [name])
    )
    return SimpleNamespace(client=client, fetched=fetched)


def test_a_model_is_fetched_once_without_its_code_and_a_run_records_its_revision(hub, tmp_path):
    data = write_pairs(tmp_path / "pairs.tsv", PAIRS[:20])
    results = train(
        data=data, init_from="hf:some/t5", max_steps=1, beam_size=1, out=tmp_path / "run"
    )
    assert results["parent_revision"] == "c0ffee"
    assert hub.fetched[-1] == "model.safetensors" and hub.fetched.count("model.safetensors") == 1


@pytest.mark.parametrize(
    ("error", "message"),
    [
        ("GatedRepoError", "gated"),
        ("RepositoryNotFoundError", "no such model"),
        ("LocalEntryNotFoundError", "not in the cache"),
    ],
)
def test_a_model_that_cannot_be_fetched_gets_its_cause(error, message, hub, monkeypatch):
    kind = getattr(hub.client.errors, error)

    def fail(*_, **__):
        raise kind.__new__(kind, "from the server")

    monkeypatch.setattr(hub.client, "hf_hub_download", fail)
    with pytest.raises(DolmetschError, match=message):
        find_model("hf:some/t5")


@pytest.mark.parametrize(
    ("source", "output", "is_reported"),
    [
        ("The dog of Zwickau runs.", "Der Hund von Zwickau rennt.", False),
        ("Zwickau", "Zwickau", True),
    ],
)
def test_without_a_lexicon_only_a_mostly_copied_sentence_is_untranslated(
    source, output, is_reported, folders, monkeypatch
):
    translator = Translator(folders("t5"), engine="torch")
    beams = [[Output(translator.text.tgt_tokenizer(output), -1.0, is_cut_short=False)]]
    monkeypatch.setattr(translator.engine, "search", lambda *_: beams)
    (found,) = translator.translate_n_best([source], 1)[0]
    assert "Zwickau" in found.text
    assert any("Left untranslated" in line for line in found.warnings) == is_reported
