"""Presets, the TOML file and flags."""

import re
from dataclasses import fields

import pytest
from helpers import FIXTURES

from config import PRESETS, Config, SettingError
from training.runs.settings import parse_arguments


def parse(*argv):
    return parse_arguments([str(word) for word in argv]).settings


def test_names_are_unique_across_sections():
    assert len(Config().settings()) == sum(len(fields(part)) for part in vars(Config()).values())


def test_without_flags_a_preset_is_unchanged(preset):
    assert parse("--preset", preset) == PRESETS[preset]
    assert parse() == PRESETS["lstm"]


def test_a_flag_beats_the_file_which_beats_the_preset(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_bytes(b"\xef\xbb\xbfheads = 2\r\nlearning-rate = 1\r\n[model]\r\ndropout = 0.3\r\n")
    config = parse("--heads", 8, "--config", path, "--preset", "transformer")
    assert config == PRESETS["transformer"].updated(heads=8, learning_rate=1, dropout=0.3)


def test_fine_tuning_decays_no_weights_whatever_the_preset(preset):
    parent = FIXTURES / "format-1" / "transformer"
    training = parse("--preset", preset, "--init-from", parent).training
    assert (training.weight_decay, training.embedding_decay) == (0, 0)


def test_the_sample_shrinks_a_preset_unless_told_otherwise():
    assert parse("--data", "sample").model.hidden_size < parse().model.hidden_size
    assert parse("--data=sample", "--hidden-size", 192).model.hidden_size == 192


@pytest.mark.parametrize(
    ("argv", "expected"),
    [
        (["--max-steps", 9999], (None, 9999, None)),
        (["--minutes=2"], (None, None, 2)),
        (["--epochs", 10, "--max-steps", 5], (10, 5, None)),
    ],
)
def test_a_given_length_replaces_the_presets(argv, expected):
    training = parse(*argv).training
    assert (training.epochs, training.max_steps, training.minutes) == expected


def test_a_given_batch_replaces_the_presets_whichever_it_counts():
    assert parse("--preset", "classic-lstm", "--batch-tokens", 900).data.batch_size is None
    assert parse("--data", "sample", "--batch-size", 8).data.batch_size == 8


def test_help_names_every_preset(capsys):
    with pytest.raises(SystemExit):
        parse("--help")
    words = set(re.findall(r"[\w-]+", capsys.readouterr().out))
    assert words >= PRESETS.keys()


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        ("--attention-type none --input-feeding", "--input-feeding has nothing to feed"),
        ("--attention-type none --coverage-penalty 0.2", "--coverage-penalty needs"),
        ("--preset hybrid --attention-type none", "which --encoder transformer lacks"),
        ("--preset gnmt --attention-type none --encoder rnn", "--decoder gnmt cannot do with"),
        ("--preset gnmt --decoder-layers 1", "--decoder-layers 2 or more"),
        ("--preset gnmt --input-feeding", "need --decoder rnn"),
        ("--preset transformer --attention-type additive", "has its own attention"),
        ("--preset transformer --src-vectors de.vec", "--no-share-embeddings"),
        ("--freeze-tgt-vectors", "give --tgt-vectors too"),
        ("--rotary", "needs --encoder transformer"),
        ("--preset transformer --rotary --hidden-size 12", "twice --heads 4"),
    ],
)
def test_a_combination_that_makes_no_sense_is_refused_by_name(argv, message, capsys):
    with pytest.raises((SystemExit, SettingError)) as refused:
        parse(*argv.split())
    assert message in " ".join(
        f"{refused.value} {capsys.readouterr().err}".replace("│", "").split()
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("hiden_size = 3", "no setting 'hiden_size'"),
        ('epochs = "3"', "--epochs cannot be '3'"),
        ("epochs = true", "--epochs cannot be True"),
        ("dropout = nan", "--dropout cannot be nan"),
        ('cell_type = "RNN"', "one of LSTM, GRU"),
        ("seed = 1\n[training]\nseed = 2", "sets seed twice"),
        ("share_embeddings = true", "--no-share-embeddings"),
        ('encoder = "transformer"\nheads = 5', "multiple of --heads"),
        ("epochs: 3", "not valid TOML"),
    ],
)
def test_a_wrong_file_is_refused_by_name(tmp_path, content, message):
    path = tmp_path / "mine.toml"
    path.write_text(content)
    with pytest.raises(SettingError, match=f"mine.toml.*{message}"):
        parse("--config", path)
