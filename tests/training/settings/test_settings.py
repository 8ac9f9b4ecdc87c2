"""Presets, the TOML file and flags."""

import re
from dataclasses import fields

import pytest
from helpers import FIXTURES, parse

from config import PRESETS, Config, CorpusConfig, SettingError, flag
from data.corpora.corpus import CorpusSize
from train import train
from training.settings.auto import ONE_MEGABYTE, auto_settings
from training.settings.flags import NO_FLAG
from training.settings.resolving import resolve


def test_names_are_unique_across_sections():
    names = [
        each.name for part in (CorpusConfig, *vars(Config()).values()) for each in fields(part)
    ]
    assert sorted([*Config().settings(), "corpora"]) == sorted(names)


def test_the_settings_give_the_config_back():
    tables = [{"data": "a.tsv", "weight": 2.0}, {"data": "b.tsv", "tgt_lang": "fr"}]
    for config in PRESETS["best"].updated(src_lang="cs"), PRESETS["gru"].updated(corpus=tables):
        assert Config().updated(**config.settings()) == config


def test_without_flags_a_preset_is_unchanged(preset):
    own = auto_settings(ONE_MEGABYTE, {}) if preset == "auto" else {}  # until a corpus is read
    assert parse("--preset", preset) == PRESETS[preset].updated(**own)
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
    assert words >= PRESETS.keys() and "--src-vocab-size" not in words


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        ("--attention-type none --input-feeding", "--input-feeding has no effect.*with attention"),
        ("--attention-type none --coverage-penalty 0.2", "--coverage-penalty needs"),
        ("--preset hybrid --attention-type none", "which --encoder transformer lacks"),
        ("--preset gnmt --attention-type none --encoder rnn", "--decoder gnmt does not work with"),
        ("--preset gnmt --decoder-layers 1", "--decoder-layers 2 or more"),
        ("--preset gnmt --input-feeding", "needs --decoder rnn"),
        ("--preset transformer --attention-type additive", "needs --decoder rnn or gnmt"),
        ("--preset transformer --src-vectors de.vec", "--no-share-embeddings"),
        ("--attention-type luong", "that is called general or dot"),
        ("--attention-type Bahdanau", "that is called additive"),
        ("--data train.json dev.json test.json", "dev.json looks like a val set.*--val-data"),
        ("--data a.tsv yor_test.csv", "Give it to --test-data"),
        ("--freeze-tgt-vectors", "add --tgt-vectors"),
        ("--rotary", "needs --encoder or --decoder transformer"),
        ("--vocab-size 500", "--vocab-size has no effect.*needs --tokens subwords"),
        ("--heads 7", "--heads has no effect"),
        ("--post-norm", "--post-norm has no effect"),
        ("--preset transformer --no-bidirectional", "--no-bidirectional has no effect"),
        ("--preset transformer --min-freq 3", "needs --tokens words"),
        ("--preset classic-transformer --lr 0.1", "needs --schedule linear"),
        ("--columns 2,1", "needs a corpus other than multi30k"),
        ("--data a.tsv --test-set test2017", "needs --data multi30k"),
        ("--mix-temperature 3", "needs several corpora"),
        ("--back-search sample", "needs --back-translate"),
        ("--preset transformer --rotary --hidden-size 12", "twice --heads 4"),
    ],
)
def test_a_combination_that_makes_no_sense_is_refused_by_name(argv, message):
    with pytest.raises(SettingError, match=message):
        parse(*argv.split())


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
        ('encoder = "transformer"\nheads = 11', "multiple of --heads"),
        ("epochs: 3", "not valid TOML"),
        ("src_vocab_size = 50", "--src-top-k"),
        ('splitting = "sources"', "no setting 'splitting'"),
        ("data = 5", "needs a name or a path"),
        ("[[corpus]]\nweight = 2", "needs a name or a path"),
        ('[[corpus]]\ndata = "sample"\nwieght = 2', "no setting 'wieght'"),
        ('[[corpus]]\ndata = "sample"\ntag = "two words"', "one word"),
    ],
)
def test_a_wrong_file_is_refused_by_name(tmp_path, content, message):
    path = tmp_path / "mine.toml"
    path.write_text(content)
    with pytest.raises(SettingError, match=f"mine.toml.*{message}"):
        parse("--config", path)


def test_a_setting_that_is_only_for_stored_runs_is_refused(tmp_path):
    with pytest.raises(SettingError, match="no setting 'early_rules'"):
        train(data="sample", early_rules=("split_by_sources",), out=tmp_path)


def test_the_settings_of_any_presets_run_can_be_given_to_another_preset(preset):
    for other in ("lstm", "transformer"):
        stored = PRESETS[preset].settings()
        assert resolve(other, flags=stored).settings() == stored


def test_help_is_short_and_help_all_has_every_flag(capsys):
    def shown(flag):
        with pytest.raises(SystemExit):
            parse(flag)
        return capsys.readouterr().out

    short, whole = shown("--help"), shown("--help-all")
    assert len(short.splitlines()) < 80 and "--epochs" in short and "--rotary" not in short
    names = Config().settings().keys() - NO_FLAG
    assert {flag(name) for name in names} <= set(re.findall(r"--[\w-]+", whole))
    assert parse("--lr", 0.003) == parse("--learning-rate", 0.003) != parse()


def test_a_flag_mends_a_file(tmp_path):
    (tmp_path / "mine.toml").write_text("share_embeddings = true")
    assert parse("--config", tmp_path / "mine.toml", "--tokens", "subwords").model.share_embeddings


def test_updated_replaces_a_length_as_a_flag_does():
    assert PRESETS["lstm"].updated(max_steps=100_000) == parse("--max-steps", 100_000)


@pytest.mark.parametrize(
    ("argv", "preset"),
    [
        ("--data multi30k", "lstm"),
        ("--data pairs.csv", "auto"),
        ("--data chren", "auto"),
        ("--data pairs.csv --cell-type LSTM", "lstm"),
        ("--data pairs.csv --tokens words", "lstm"),
        ("--data pairs.csv --decoder rnn", "lstm"),
        ("--data pairs.csv --encoder transformer --decoder transformer", "auto"),
        ("--data pairs.csv --encoder transformer", "auto"),
        ("--encoder transformer --decoder transformer", "transformer"),
    ],
)
def test_the_default_preset_follows_the_corpus(argv, preset):
    assert parse(*argv.split()) == parse(*argv.split(), "--preset", preset)
    assert parse(*argv.split()).data.tokens == PRESETS[preset].data.tokens


@pytest.mark.parametrize(
    ("argv", "directions"),
    [
        ("--data chren", ["chr-en"]),
        ("--data chren --src-lang eng", ["en-chr"]),
        ("--data americasnlp2021 --tgt-lang hch", ["es-hch"]),
        (
            "--data americasnlp2021",
            [f"es-{x}" for x in ["aym", "bzd", "cni", "gn", "hch", "nah", "oto", "shp", "tar"]],
        ),
        ("--data chren sample --data a.tsv", ["chr-en", "de-en", "de-en"]),
    ],
)
def test_a_named_corpus_brings_its_languages(argv, directions):
    corpora = parse(*argv.split()).data.corpora
    assert [f"{each.src_lang}-{each.tgt_lang}" for each in corpora] == directions


def test_a_transformer_on_words_needs_no_further_flag():
    flags = "--data a.csv --encoder transformer --decoder transformer --min-freq 3"
    config = parse(*flags.split())
    assert config.data.tokens == "words" and config.model.rotary


def sized(preset, pairs, **flags):
    return resolve(preset, flags=flags, size=CorpusSize(pairs, 72 * pairs, 62 * pairs))


def test_multi30ks_size_leaves_a_preset_as_it_is(preset):
    assert (sized(preset, 29_000) == PRESETS[preset]) == (preset != "auto")


def test_a_larger_corpus_gets_less_embedding_decay_unless_it_is_given():
    full = PRESETS["lstm"].training.embedding_decay
    decays = [sized("lstm", pairs).training.embedding_decay for pairs in (300_000, 3_000_000)]
    assert decays == pytest.approx([full / 10, full / 100], rel=0.2)
    assert sized("lstm", 3_000_000).training.weight_decay == 0.15
    assert sized("lstm", 3_000_000, embedding_decay=0.2).training.embedding_decay == 0.2


def test_auto_grows_with_the_corpus_and_regularises_less():
    ladder = [sized("auto", pairs).settings() for pairs in (500, 10_000, 200_000, 5_000_000)]
    for name in ("vocab_size", "hidden_size", "batch_tokens"):
        assert [each[name] for each in ladder] == sorted({each[name] for each in ladder})
    for name in ("epochs", "augment", "dropout", "weight_decay", "embedding_decay"):
        assert [each[name] for each in ladder] == sorted({each[name] for each in ladder})[::-1]
    assert sized("auto", 500, hidden_size=256).model.hidden_size == 256


@pytest.mark.parametrize(
    ("pairs", "flags", "kinds"),
    [
        (3000, {}, ("rnn", "rnn")),
        (1_000_000, {}, ("transformer", "transformer")),
        (3000, {"encoder": "transformer"}, ("transformer", "transformer")),
        (3000, {"encoder": "transformer", "decoder": "rnn"}, ("transformer", "rnn")),
        (3000, {"heads": 2}, ("transformer", "transformer")),
        (3000, {"rotary": True}, ("transformer", "transformer")),
        (1_000_000, {"decoder": "rnn"}, ("rnn", "rnn")),
        (1_000_000, {"cell_type": "GRU"}, ("rnn", "rnn")),
    ],
)
def test_auto_takes_the_network_that_the_flags_describe_or_that_suits_the_size(pairs, flags, kinds):
    model = sized("auto", pairs, **flags).model
    assert (model.encoder, model.decoder) == kinds
