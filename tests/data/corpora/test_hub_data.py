"""hf:OWNER/NAME for data sets and for our own models, against a mock of the hub."""

import io
import json
import shutil

import pytest
from helpers import parse
from mock_hub import running_hub

from config import SettingError
from data import load_sample
from inference import Translator
from utils import DolmetschError

PAIRS = list(dict(load_sample().train.pairs()).items())[:70]
CARD = """---
configs:
- config_name: de-en
  data_files:
  - {split: train, path: de-en/train-*}
  - {split: validation, path: de-en/validation-*}
  - {split: test, path: de-en/test-*}
  - {split: extra, path: de-en/extra-*}
- config_name: fr-en
  data_files:
  - {split: train, path: fr-en/train-*}
---
"""


@pytest.fixture
def hub():
    pytest.importorskip("datasets")
    with running_hub() as server:
        yield server


def as_parquet(pairs, lang="de"):
    import pyarrow.parquet

    rows = [{"translation": {lang: source, "en": target}} for source, target in pairs]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), content := io.BytesIO())
    return content.getvalue()


def data_set(first_shard):
    return {
        "README.md": CARD.encode(),
        "de-en/train-00000-of-00002.parquet": as_parquet(first_shard),
        "de-en/train-00001-of-00002.parquet": as_parquet(PAIRS[20:50]),
        "de-en/validation-00000-of-00001.parquet": as_parquet(PAIRS[50:58]),
        "de-en/test-00000-of-00001.parquet": as_parquet(PAIRS[58:]),
        "de-en/extra-00000-of-00001.parquet": as_parquet(PAIRS[:3]),
        "fr-en/train-00000-of-00001.parquet": as_parquet(PAIRS, "fr"),
    }


def test_a_configuration_names_the_languages_and_a_revision_needs_the_hub():
    def direction(*flags):
        return parse("--data", *flags).data.corpora[0].direction

    assert direction("hf:wmt/wmt14:fr-en") == ("fr", "en")
    assert direction("hf:wmt/wmt14:fr-en", "--src-lang", "en") == ("en", "fr")
    assert direction("hf:some/set:all-pairs") == ("de", "en")
    with pytest.raises(SettingError, match="--revision has no effect"):
        parse("--data", "sample", "--revision", "main")
    with pytest.raises(DolmetschError, match="write hf:OWNER/NAME"):
        parse("--data", "hf:wmt14")


@pytest.mark.slow
def test_a_run_has_the_data_sets_splits_and_keeps_its_revision(hub, tmp_path):
    commit = hub.push("some/set", data_set(PAIRS[:20]))
    program = """
        import json
        from train import train
        tiny = dict(preset="gru", tokens="subwords", hidden_size=16, beam_size=1, max_steps={})
        print(json.dumps(train(data="hf:some/set", out="run", resume="run", **tiny)))
    """
    done = hub.run(program.format(2), tmp_path)
    first = json.loads(done.stdout)
    assert (first["train_pairs"], first["val"]["lines"], first["test"]["lines"]) == (50, 8, 12)
    assert first["settings"]["revision"] == commit
    assert "The split extra of hf:some/set is not used" in done.stderr
    assert "hf:some/set (50 pairs)" in (tmp_path / "run/model/README.md").read_text("utf-8")

    hub.push("some/set", data_set(PAIRS[:5]))
    hub.requests.clear()
    assert json.loads(hub.run(program.format(2), tmp_path).stdout) == first
    assert not hub.requests
    shutil.rmtree(tmp_path / "cache")
    resumed = json.loads(hub.run(program.format(3), tmp_path).stdout)
    assert (resumed["steps"], resumed["data_digest"]) == (3, first["data_digest"])


@pytest.mark.slow
def test_mistakes_get_their_cause_and_no_script_is_run(hub, tmp_path):
    hub.push("some/set", data_set(PAIRS[:20]))
    hub.push("some/script", {"script.py": b"open('ran', 'w')", "README.md": b""})
    program = """
        import huggingface_hub
        from config import CorpusConfig
        from data.corpora.sources import load_corpus
        from utils import DolmetschError

        def attempt(name, **settings):
            try:
                print(len(load_corpus(CorpusConfig(name, **settings)).train))
            except DolmetschError as error:
                print(error)

        attempt("hf:some/set:de-en")
        attempt("hf:some/set:fr-en")
        attempt("hf:some/set", src_lang="cs")
        attempt("hf:some/set:xx-yy")
        attempt("hf:some/set@v9")
        attempt("hf:some/other")
        attempt("hf:some/script")
        huggingface_hub.constants.HF_HUB_OFFLINE = True
        attempt("hf:some/set:de-en")
    """
    expected = (
        "50",
        "both de and en",
        "de-en, fr-en",
        "xx-yy",
        "no such",
        "no such",
        "never run",
        "50",
    )
    for line, part in zip(hub.run(program, tmp_path).stdout.splitlines(), expected, strict=True):
        assert part in line
    assert not (tmp_path / "ran").exists()


@pytest.mark.slow
def test_a_folder_of_ours_opens_from_the_hub_without_transformers(hub, sample_runs, tmp_path):
    folder = sample_runs("transformer") / "model"
    hub.push("some/model", {path.name: path.read_bytes() for path in folder.iterdir()})
    program = f"""
        sys.modules["transformers"] = None
        from inference import Translator
        print(Translator("hf:some/model").translate({PAIRS[0][0]!r}))
    """
    assert hub.run(program, tmp_path).stdout.strip() == Translator(folder).translate(PAIRS[0][0])
