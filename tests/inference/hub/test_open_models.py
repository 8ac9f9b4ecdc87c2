"""Hugging Face models: a tiny one of each family, beside transformers' own results."""

import json
import os
import shutil
from functools import cache
from types import SimpleNamespace

import pytest
import requests
import safetensors.torch
import torch
from helpers import ROOT, parse, quick_first, results_of, run_python, same_weights, write_pairs
from open_models import (
    FAMILIES,
    LANGS,
    LINES,
    PAIRS,
    PIECES,
    assert_as_in_transformers,
    stock,
    write_model,
)
from serving import serving

import evaluate
import translate
from config import SPECIALS, UNK, Config
from data.corpora.mixing import load_parts
from inference import Translator, find_model, load_model, save_model
from inference.engines.interface import Output
from inference.folder import read_model
from train import fit, train
from training import resume_run
from training.runs.parent import ParentModel
from training.trainers import dtype_for
from utils import DolmetschError

pytestmark = pytest.mark.usefixtures("no_curves")


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return cache(lambda family: write_model(family, tmp_path_factory.mktemp(family)))


@pytest.fixture(params=quick_first(FAMILIES, "t5"))
def family(request):
    return request.param


@pytest.mark.parametrize("engine", ["torch", "ctranslate2"])
def test_ids_greedy_output_and_forced_scores_are_transformers_own(family, engine, folders):
    theirs, options = stock(folders(family), family), {"precision": "fp32", "beam_size": 1}
    ours = Translator(folders(family), engine=engine, raw=True, **options, **LANGS)
    assert_as_in_transformers(ours, theirs, LINES[:2])
    if engine == "torch":
        (source, target), (found,) = PAIRS[0], ours.score(*zip(PAIRS[0], strict=True))
        written = theirs.tokenizer(target, add_special_tokens=False)["input_ids"]
        labels = torch.tensor([[*theirs.forced, *written, theirs.tokenizer.eos_token_id]])
        inputs = theirs.tokenizer(theirs.prefix + source, return_tensors="pt")
        log_probs = theirs.network(**inputs, labels=labels).logits[0].log_softmax(-1)
        expected = log_probs.gather(1, labels.T).flatten()[len(theirs.forced) :]
        assert found.log_probabilities == pytest.approx(expected.tolist(), abs=1e-4)


def test_a_mark_that_the_vocabulary_lacks_is_read_as_a_plain_one(folders):
    translator = Translator(folders("nllb"), **LANGS, engine="torch")
    curly, plain = "Der Hund’s «Katze» – rennt…", 'Der Hund\'s "Katze" - rennt...'
    assert not translator.text.unseen_characters(curly)
    for tokenize in (translator.text.src_tokenizer, translator.text.tgt_tokenizer):
        assert tokenize(curly) == tokenize(plain) and SPECIALS[UNK] not in tokenize(curly)
    of_bytes = read_model(folders("byt5")).text.default.tgt_tokenizer
    assert of_bytes.detokenize(of_bytes(curly)) == curly


def test_a_model_of_bytes_has_room_for_a_script_of_three_bytes(folders):
    text = read_model(folders("byt5")).text.for_direction("en", "chr")
    source = text.encode_source(text.source_tokens("a" * 500))
    assert text.length_limit(len(source)) > len(text.tgt_tokenizer("Ꭰ" * 600))


@pytest.mark.parametrize(
    ("family", "options", "expected"),
    [
        (
            "nllb",
            {},
            "de=deu_Latn twi=twi_Latn tw=twi_Latn ak=aka_Latn prs=prs_Arab fa=pes_Arab no=nob_Latn "
            "qu=quy_Latn ps=pbt_Arab ff=fuv_Latn apc=apc_Arab ajp=ajp_Arab zh=zho_Hans "
            "zh-TW=zho_Hant hch= sr-Latn=",
        ),
        ("mbart", {}, "en-GB=en_XX deu_Latn=de_DE zh=zh_CN yo="),
        ("marian", {"target": "por", "tags": ("por", "pob")}, "pt-BR=>>pob<< pt=>>por<< fr="),
    ],
)
def test_a_language_gets_the_models_own_tag(family, options, expected, tmp_path):
    text = read_model(write_model(family, tmp_path, **options)).text
    for lang, tag in (each.split("=") for each in expected.split()):
        assert bool(text.offered("de", lang)) == bool(tag), lang
        assert not tag or text.for_direction("de", lang).tags[0] == tag


@pytest.mark.parametrize(
    ("family", "options", "offered", "refused"),
    [
        ("marian", {"source": "mul"}, ("fr", "en"), ("de", "fr")),
        ("marian", {"target": "mul", "tags": ("fra",)}, ("de", "fr"), ("en", "fr")),
        ("marian", {"source": "en", "target": "tw"}, ("en", "tw"), ("en", "ee")),
        ("marian", {"source": "mul", "target": "bcl"}, ("en", "bcl"), ("en", "de")),
        ("mbart", {"forced_bos_token_id": PIECES + 4}, ("fr", "en"), ("de", "fr")),
        ("t5", {}, ("deu_Latn", "en"), ("de", "fr")),
    ],
)
def test_a_direction_that_the_model_lacks_is_refused(family, options, offered, refused, tmp_path):
    text = read_model(write_model(family, tmp_path, **options)).text
    assert text.for_direction(*offered).tgt_lang == offered[1] and not text.offered(*refused)
    with pytest.raises(DolmetschError, match="only") as error:
        text.for_direction(*refused)
    assert len(str(error.value)) < 300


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


# A language that no model has, with new letters at a word's start, within it, and side by side.
NEW_LETTERS = str.maketrans({"T": "Ṣ", "t": "ṣ", "e": "ẹ", "o": "ọ"})
NEW_PAIRS = [(source.replace("K", "Ḱ"), target.translate(NEW_LETTERS)) for source, target in PAIRS]
NEW_LINES = [source for source, _ in NEW_PAIRS[:2]]
TUNING = {"learning_rate": 0.02, "epochs": 2, "beam_size": 1, "select_by": "loss", "accumulate": 1}


@pytest.fixture(scope="module")
def tuned(folders, tmp_path_factory):
    @cache
    def get(family):
        folder = tmp_path_factory.mktemp("tuned")
        settings = TUNING | {"data": write_pairs(folder / "pairs.tsv", NEW_PAIRS[:60])}
        train(
            init_from=folders(family), out=folder / "run", src_lang="de", tgt_lang="hch", **settings
        )
        return folder / "run"

    return get


def test_a_model_with_new_tokens_is_the_same_on_both_engines_and_in_transformers(family, tuned):
    run = tuned(family)
    assert results_of(run)["best_epoch"] == 2 and results_of(run)["parent_revision"]
    ours, fast = (
        Translator(run, engine=engine, precision="fp32", raw=True) for engine in ("torch", "auto")
    )
    theirs = stock(run / "model", family, "hch")
    assert fast.engine.name == "ctranslate2"
    for translator in (ours, fast):
        assert_as_in_transformers(translator, theirs, NEW_LINES)
    for line in (line for pair in NEW_PAIRS[:20] for line in pair):
        ids = theirs.tokenizer(line)["input_ids"]
        assert theirs.tokenizer.decode(ids, skip_special_tokens=True) == line
    ((first,),), ((second,),) = ours.inspect(LINES[:1]), fast.inspect(LINES[:1])
    assert first.sentences[0].probabilities == pytest.approx(
        second.sentences[0].probabilities, abs=0.01
    )


def test_new_tokens_leave_the_old_ones_their_rows_and_their_text(family, folders, tmp_path):
    data = write_pairs(tmp_path / "pairs.tsv", NEW_PAIRS[:30])
    flags = "--init-from", folders(family), "--data", data, "--src-lang", "de", "--tgt-lang", "hch"
    config = parse(*flags)
    save_model(ParentModel(config, load_parts(config.data)).model, tmp_path / "model")
    old, new = load_model(folders(family)), load_model(tmp_path / "model")
    before, after = (model.text.for_direction("de", "en") for model in (old, new))
    assert before.tags == after.tags
    assert [*map(before.source_tokens, LINES)] == [*map(after.source_tokens, LINES)]
    kept = [token for token in before.tgt_vocab.itos if not token.startswith("<unused")]
    added = [token for token in after.tgt_vocab.itos if token not in before.tgt_vocab]

    def rows(model, tokens):
        indices, layers = [model.text.tgt_vocab[token] for token in tokens], model.network.seq2seq
        read = layers.network.get_input_embeddings().weight[layers.ids[indices]]
        return torch.cat([read, model.network.classifier.weight[indices]], dim=1)

    assert rows(old, kept).equal(rows(new, kept))
    assert len(rows(new, added).unique(dim=0)) == len(added) if added else family == "byt5"


@pytest.mark.slow
@pytest.mark.parametrize("family", ["marian", "m2m100", "nllb"])
def test_a_model_gains_tokens_a_second_time(family, tuned, tmp_path):
    pairs = [(source, target.replace("a", "ą")) for source, target in NEW_PAIRS[:30]]
    data, first = write_pairs(tmp_path / "pairs.tsv", pairs), tuned(family)
    train(
        init_from=first, data=data, tgt_lang="oto", out=tmp_path / "run", max_steps=1, beam_size=1
    )
    text = read_model(tmp_path / "run").text
    tags = [text.for_direction("de", lang).tags for lang in ("en", "hch", "oto")]
    assert len(set(tags)) == 3 and tags[1] == read_model(first).text.for_direction().tags
    tokenize = text.default.tgt_tokenizer
    assert tokenize.detokenize(tokenize(pairs[0][1])) == pairs[0][1]


@pytest.mark.slow
def test_fine_tuning_resumes_exactly_without_its_parent(
    family, folders, tuned, tmp_path, monkeypatch
):
    parent, whole = shutil.copytree(folders(family), tmp_path / "old"), resume_run(tuned(family))
    settings = TUNING | {"data": whole.config.data.names[0], "tgt_lang": "hch"}
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        step, calls = type(whole.trainer).step, iter(range(whole.progress.step - 3, -1, -1))
        patch.setattr(type(whole.trainer), "step", lambda *given: 1 / next(calls) and step(*given))
        train(init_from=parent, out=tmp_path / "run", checkpoint_minutes=0.0, **settings)
    shutil.rmtree(parent)
    fit(resumed := resume_run(tmp_path / "run"))
    assert same_weights(resumed.trainer.model, whole.trainer.model)


@pytest.mark.parametrize("engine", ["torch", "ctranslate2"])
def test_our_text_handling_applies(family, engine, folders):
    translator = Translator(folders(family), engine=engine, glossary={"Katze": "tabby"}, **LANGS)
    ((found,),) = translator.translate_n_best(["- Der <b>Hund</b> sieht 1.500 Katze 🍏."], 1)
    assert found.text.startswith("- ") and 0 < found.confidence < 1
    assert [found.text.count(kept) for kept in ("<b>", "</b>", "1,500", "tabby", "🍏")] == [1] * 5


@pytest.mark.slow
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
    others = {"teacher": folders("marian"), "back_model": folders("madlad")}
    others["back_translate"] = tmp_path / "mono.en"
    results = train(data=data, out=tmp_path / "run", max_steps=1, max_ratio=99.0, **others)
    assert results["train_pairs"] == 18 + 18 + 1


@pytest.mark.slow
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
    (tmp_path / "config.json").write_text('{"model_type": "mbart", "is_encoder_decoder": true}')
    assert "Choose one of" in cause(tmp_path)  # the first mBART, whose tags follow the text
    assert "give --src-lang and --tgt-lang" in cause(folders("nllb"))
    assert "cannot translate de to xx" in cause(
        folders("m2m100"), "--src-lang", "de", "--tgt-lang", "xx"
    )
    assert "only de to en" in cause(folders("marian"), "--tgt-lang", "fr")
    assert "only 128 positions" in cause(folders("marian"), "Hund " * 130, "--raw")
    assert "hf:OWNER/NAME" in cause("hf:t5-small")
    monkeypatch.setattr("inference.hub.files.find_spec", lambda _: None)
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


@pytest.mark.slow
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


def test_a_stale_output_layer_is_tied_as_the_config_says(tmp_path):
    folder = write_model("marian", tmp_path)
    expected = Translator(folder, engine="torch").translate(LINES[:3])
    weights = safetensors.torch.load_file(folder / "model.safetensors")
    weights["lm_head.weight"] = torch.randn_like(weights["model.shared.weight"])
    safetensors.torch.save_file(weights, folder / "model.safetensors", {"format": "pt"})
    assert Translator(folder, engine="torch").translate(LINES[:3]) == expected
    classifier = load_model(folder).network.classifier
    assert torch.equal(classifier.table, weights["model.shared.weight"])


def test_nllb_takes_a_code_with_a_region_whose_script_has_two_names(folders):
    languages = read_model(folders("nllb")).text.default.languages
    assert [languages.tag(code) for code in ("ko-KR", "ja-JP")] == ["kor_Hang", "jpn_Jpan"]


@pytest.mark.parametrize(("family", "dtype"), [("t5", torch.float32), ("marian", torch.float16)])
def test_t5_is_not_trained_in_fp16_unasked(family, dtype, folders, monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (7, 5))
    assert dtype_for(load_model(folders(family)).network, Config(), torch.device("cuda")) == dtype
