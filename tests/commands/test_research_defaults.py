"""What must be right by default in a researcher's work: edits, odd corpora, and clusters."""

import errno
import os
import stat
import sys

import pytest
from helpers import (
    ROOT,
    checkpoint_of,
    copy_source,
    edit,
    results_of,
    run_python,
    write_lines,
    write_pairs,
)

import evaluate
import train
from config import DataConfig
from data import Corpus, CorpusLoader, Split, load_sample
from data.tokenizers import PlainWordTokenizer
from inference import Translator, export_ctranslate2, load_model
from inference.engines.toy_search import gives_stock_results
from inference.search import beam

pytestmark = pytest.mark.usefixtures("few_pairs")

TINY = "--hidden-size", 16, "--max-steps", 2, "--beam-size", 1
PAIRS = list(load_sample().train.pairs())[:60]


@pytest.mark.slow
def test_an_edit_of_the_tokenizer_prepares_the_corpus_anew(tmp_path):
    program = """from config import DataConfig
from data import CorpusLoader
loader = CorpusLoader(DataConfig(data="sample"))
print(loader.tokenizer["src"]("Hund")[0] in loader.src_vocab)"""
    copy_source(tmp_path)
    assert run_python("-c", program, cwd=tmp_path).stdout == "True\n"
    edit(tmp_path / "data/tokenizers.py", "[(word.text, ", "[(word.text.upper(), ")
    assert run_python("-c", program, cwd=tmp_path).stdout == "True\n"


def test_the_search_gives_the_stock_results():
    """If you have changed the search's results on purpose, this test is meant to fail."""
    assert gives_stock_results()


def test_only_an_edit_that_changes_the_search_keeps_ctranslate2_away(monkeypatch, caplog):
    plain = beam.length_divisor
    with monkeypatch.context() as patch:
        patch.setattr(beam, "length_divisor", lambda *arguments: plain(*arguments))
        assert Translator("pretrained").engine.name == "ctranslate2"
    monkeypatch.setattr(beam, "length_divisor", lambda lengths, *_: lengths + 1)
    monkeypatch.setattr("inference.engines.stock_search.text_key", lambda *_: "edited")
    assert Translator("pretrained").engine.name == "torch"
    assert "edited code in inference/search/" in caplog.text
    assert Translator("pretrained", engine="ctranslate2").engine.name == "ctranslate2"


@pytest.mark.parametrize("tokens", ["words", "chars"])
def test_the_length_limit_is_learned_for_each_direction_and_stored(tokens, command, tmp_path):
    pairs = [(chr(0x4E00 + n) + "。", f"{n} {'word ' * 30}".strip()) for n in range(40)]
    flags = "--preset", "lstm", "--src-lang", "zh", "--both-directions", "--tokens", tokens
    corpus = "--data", write_pairs(tmp_path / "a.tsv", pairs), "--max-ratio", 99, "--no-realign"
    command(train, *flags, *corpus, *TINY, "--out", tmp_path / "run")
    forward, backward = load_model(tmp_path / "run").text.pipelines
    for source, target in pairs:
        limit = forward.length_limit(len(forward.encode_source(forward.source_tokens(source))))
        assert limit > len(forward.tgt_tokenizer(target))
    assert backward.length_limit(10) == (30 if tokens == "words" else 50)


@pytest.mark.parametrize(
    ("lang", "text"),
    [
        *((lang, "선생님이 책을 샀다.") for lang in ("ko", "kor", "ko-KR", "jje")),
        ("th", "ครูซื้อหนังสือ"),
        ("zho", "老师买了一本书。"),
        ("eng", "It isn't John's book."),
    ],
)
def test_without_join_marks_a_script_keeps_its_own_spacing(lang, text):
    tokenizer = PlainWordTokenizer(lang)
    assert tokenizer.detokenize(tokenizer(text)) == text


@pytest.mark.parametrize(
    ("old", "new", "sign"),
    [
        ("e ", "@@ e ", "@@ marks"),
        (" ", " ▁", "▁ marks"),
        (".", " &quot; .", "Moses"),
        ("", "", ""),
    ],
)
def test_text_from_another_toolkit_is_named(old, new, sign, command, tmp_path):
    pairs = [(source, target.replace(old, new)) for source, target in PAIRS]
    lines = write_lines(tmp_path / "lines", [target for _, target in pairs])
    flags = "--data", write_pairs(tmp_path / "a.tsv", pairs), "--preset", "lstm", *TINY
    for log in command(train, *flags).err, command(evaluate, "--hyp", lines, "--ref", lines).err:
        assert sign in log and ("cannot be compared" in log) == bool(sign)


def test_a_talks_metadata_is_dropped_and_counted(command, tmp_path):
    metadata = [("<talkid>7</talkid>",) * 2, ("<title>Der Hund</title>", "<title>The dog</title>")]
    markup = ("<b>Der Hund</b>", "<b>The dog</b>")
    corpus = write_pairs(tmp_path / "a.tsv", [*PAIRS[:30], *metadata, markup, *PAIRS[30:]])
    assert (
        "61 pairs kept, 2 dropped.\n  2 of metadata"
        in command(train, "--data", corpus, "--dry-run").err
    )


def test_a_stray_nul_is_named_by_its_line(refusal, tmp_path):
    corpus = write_pairs(tmp_path / "a.tsv", [*PAIRS[:41], ("Der\0 Hund", "The dog"), *PAIRS[41:]])
    assert "a NUL byte in line 42. Remove it" in refusal(train, "--data", corpus, "--dry-run")


@pytest.mark.slow
def test_one_command_starts_and_continues_seeds_whose_outputs_are_scored(
    command, refusal, tmp_path, no_curves
):
    flags = "--data", "sample", "--seeds", 1, 2, *TINY, "--out", tmp_path, "--resume", tmp_path
    first, again = (command(train, *flags) for _ in range(2))
    assert first.out == again.out and again.err.count("The run is over") == 2
    scores = command(evaluate, "--hyp", tmp_path).out
    header, row = (line.split() for line in scores.splitlines()[:2])
    assert (header[1], row[1], row[3]) == ("Seeds", "2", "±")
    message = refusal(evaluate, "--hyp", tmp_path / "seed-1" / "test.hyp", "--split", "val")
    assert "translates its run's test set, not val of sample" in message


@pytest.mark.skipif(sys.platform == "win32", reason="has no such signals")
@pytest.mark.parametrize("name", ["SIGUSR1", "SIGUSR2"])
def test_a_requeued_job_saves_on_a_signal_and_goes_on(
    name, command, monkeypatch, tmp_path, no_curves
):
    import signal

    def rate(config, step, *_):
        if step == 2 and not checkpoint_of(tmp_path).progress.step:
            signal.raise_signal(getattr(signal, name))
        return 0.01

    monkeypatch.setattr(train, "learning_rate", rate)
    flags = "--data", "sample", "--preset", "gru", "--hidden-size", 16, "--beam-size", 1
    flags += "--epochs", 1, "--out", tmp_path, "--resume", tmp_path
    with pytest.raises(SystemExit):
        command(train, *flags)
    assert checkpoint_of(tmp_path).progress.step == 3
    command(train, *flags)
    assert results_of(tmp_path)["steps"] == checkpoint_of(tmp_path).progress.total_steps > 3


@pytest.mark.skipif(sys.platform == "win32", reason="has no fcntl")
@pytest.mark.parametrize("number", [errno.ENOLCK, 524])
def test_a_run_needs_no_locks(number, command, monkeypatch, tmp_path, no_curves):
    def flock(*_):
        raise OSError(number, "No locks available")

    monkeypatch.setattr("fcntl.flock", flock)
    assert "without locks" in command(train, "--data", "sample", *TINY, "--out", tmp_path).err
    assert results_of(tmp_path)["steps"] == 2


def test_a_picture_that_fails_does_not_end_a_run(command, monkeypatch, tmp_path):
    monkeypatch.setattr("training.runs.run.draw_curves", lambda *_: 1 / 0)
    assert "could not be drawn" in command(train, "--data", "sample", *TINY, "--out", tmp_path).err
    assert results_of(tmp_path)["steps"] == 2


@pytest.mark.slow
def test_a_notebooks_backend_does_not_keep_a_command_from_drawing(tmp_path):
    flags, backend = ("--data", "sample", *TINY), "module://matplotlib_inline.backend_inline"
    run_python("train.py", *flags, "--out", tmp_path, cwd=ROOT, MPLBACKEND=backend)
    assert (tmp_path / "curves.png").stat().st_size and results_of(tmp_path)["steps"] == 2


@pytest.mark.skipif(sys.platform == "win32", reason="has no umask")
def test_an_export_and_the_cache_follow_the_umask(tmp_path, empty_cache):
    before, split = os.umask(0o002), Split.of(PAIRS)
    try:
        export_ctranslate2(ROOT / "tests/fixtures/format-5/rotary", tmp_path / "out")
        CorpusLoader(DataConfig(), corpus=Corpus(split, split, split))
    finally:
        os.umask(before)
    for path in tmp_path.rglob("*"):
        assert stat.S_IMODE(path.stat().st_mode) == (0o775 if path.is_dir() else 0o664), path
