"""Stored models and checkpoints of earlier versions, brought up to date as they are loaded.

No other file knows what an earlier version lacked. A new setting needs no new version: stored data
without it takes the value in ABSENT_SETTINGS, or else its default. So before you change a
setting's default, enter the old one there.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, fields
from itertools import islice, product
from pathlib import Path
from typing import Any

from config import CORPUS_PATHS, CORPUS_SETTINGS, Config, ModelConfig, SearchConfig
from data.formats import TABLES, format_of
from data.masking.lexicon import key
from data.pipeline import TEXT_SETTINGS
from utils.files import hash_json, read_json
from utils.identity import LOCATIONS

MODEL_VERSION = 5
CHECKPOINT_VERSION = 9

# What stored data means by not having a setting, under the checkpoint version that added it.
ABSENT_SETTINGS: dict[int, dict[str, Any]] = {
    2: {
        **dict.fromkeys(("join_marks", "src_eos", "context_rnn"), True),
        **dict.fromkeys(("src_inverse", "input_feeding", "post_norm", "xavier_init"), False),
        "batch_size": None,
        "schedule": "linear",
        "loss_per": "token",
        "length_formula": "power",
        "coverage_penalty": 0.0,
    },
    3: {"src_fold_case": False, "augment": 0.0, "accumulate": 1, "patience": None},
    4: {"token_dropout": 0.0, "consistency": 0.0, "embedding_decay": 0.0},
    5: {"rotary": False},
    6: {
        "select_by": "bleu",
        "tune_search": False,
        "both_directions": False,
        "mix_temperature": 1.0,
        "softmax_share": 1.0,
    },
    7: {"realign": False},
}
ABSENT = {name: value for added in ABSENT_SETTINGS.values() for name, value in added.items()}
# A stored run must get the pairs that it had, so it keeps the rules by which it read its corpus.
RULES_OF_8 = (
    "augment_at_once",  # extra pairs were cut from up to 200,000 pairs, which were aligned together
    "realign_nearby",  # a shift of more than 32 lines was not mended
    "keep_placeholders",  # __NULL__ was a sentence
    "spelled_words",  # with --no-join-marks, each letter in a Chinese text was a token
    "first_columns",  # without a header, columns 1 and 2 were read, whatever they held
    "plain_splits",  # newstest2014.de, dev.de.xz and the files of dev/ were no splits
    "sgml_as_text",  # each line of a test.de was a sentence, even if it was a tag
    "validate_on_copies",  # an untranslated pair could be set aside for validation
)
RULES_OF_7 = (
    "keep_metadata",  # IWSLT's lines such as <url>…</url> were pairs
    "realign_freely",  # lines were paired anew in any format, and by their numbers too
)
RULES_OF_6 = (
    *RULES_OF_7,
    "split_by_sources",  # validation pairs could share a target with training pairs
    "clean_validation",  # a given validation set was cleaned
    "ignore_tables",  # a folder's dev.tsv was no split
)
REMOVED = ("compile", "splitting")  # the settings that version 8 has removed


def in_todays_names(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Replace the settings that version 8 has removed, and add the rules of the version."""
    early = RULES_OF_7 if settings.get("splitting") == "sides" else RULES_OF_6
    rules = tuple(settings.get("early_rules", early))
    if "revision" not in settings:  # which version 9 has added
        rules = tuple(dict.fromkeys([*rules, *RULES_OF_8]))
    kept = {name: value for name, value in settings.items() if name not in REMOVED}
    return kept | {"early_rules": rules}


def upgrade_model(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The content of a config.json, as the current version has it."""
    model = dict(stored)
    version = stored["format_version"]
    for section, names in (
        ("tokenizer", TEXT_SETTINGS),
        ("model", [setting.name for setting in fields(ModelConfig)]),
        ("search", [setting.name for setting in fields(SearchConfig)]),
    ):
        model[section] = {name: ABSENT[name] for name in names if name in ABSENT} | model[section]
    if version < 5:  # one direction, and no checksums
        direction = {name: model.pop(name) for name in ("src_lang", "tgt_lang")}
        direction |= {"tags": [], "capitalizes": model["tokenizer"]["src_fold_case"]}
        direction["lexicon"] = "lexicon.json"
        model |= {"directions": [direction], "added_tokens": [], "checksums": {}, "about": {}}
    model["tokenizer"].setdefault("spells", True)  # as the rule spelled_words says
    for direction in model["directions"]:
        direction.setdefault("length_ratio", 0.0)
    return model


def lexicon_reader(version: int) -> Callable[[Path], dict[str, Any]]:
    """The function that reads a lexicon's file in a model of this version."""

    def read(path: Path) -> dict[str, Any]:
        lexicon = dict(read_json(path)) if version >= 3 else {"words": []}
        if lexicon.get("either_case") is None:  # so any word may also be written in lower case
            lexicon["either_case"] = [key(word) for word in lexicon["words"] if not word.islower()]
        return lexicon

    return read


def upgrade_corpus(stored: Mapping[str, Any]) -> dict[str, Any]:
    settings = in_todays_names(ABSENT | {**stored})
    return {name: value for name, value in settings.items() if name in CORPUS_SETTINGS}


def upgrade_settings(stored: Mapping[str, Any]) -> dict[str, Any]:
    """A run's settings. Up to version 6, those beside its [[corpus]] tables meant nothing."""
    settings = in_todays_names(ABSENT | {**stored})
    if tables := settings.pop("corpus", None):
        settings = {name: value for name, value in settings.items() if name not in CORPUS_SETTINGS}
        settings["corpus"] = list(map(upgrade_corpus, tables))
    return settings


def upgrade_results(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The content of a results.json, as far as other commands read it."""
    settings = upgrade_settings(stored["settings"])
    corpora = list(map(upgrade_corpus, stored.get("corpora") or [settings]))
    commit = stored.get("commit", "unknown")
    # Up to version 8, a run knew its code only by the commit, and its data only by the paths.
    places = [[corpus.get(name) for name in (*CORPUS_PATHS, "early_rules")] for corpus in corpora]
    places.append([settings.get(name) for name in LOCATIONS])
    absent = {
        "commit": commit,
        "code_digest": commit,
        "data_digest": hash_json(places),
        "extended_from": [],
        "stopped_by_callback": False,
    }
    return absent | {**stored, "settings": settings, "corpora": corpora}


def upgrade_seeds(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The content of a seeds.json. Its settings serve only a first seed that has not begun."""
    given = {name: value for name, value in stored["given"].items() if name not in REMOVED}
    return {**stored, "given": given}


def possible_configs(config: Config) -> Iterator[Config]:
    """A stored run's settings, and then others by which it may have read its corpora.

    Up to version 6, a header was taken for a pair if its codes were not those of the flags.
    """
    choices = []
    for table in map(asdict, config.data.corpora):
        is_table = format_of(Path(table["data"])) in (*TABLES, "xlsx")
        is_early = is_table and "split_by_sources" in table["early_rules"]
        choices.append([table, table | {"header": False}] if is_early else [table])
    return (config.updated(corpus=chosen) for chosen in islice(product(*choices), 16))


def as_one_optimizer(optimizers: list[dict[str, Any]]) -> dict[str, Any]:
    """Join the states of the separate optimizers that a run had up to version 8."""
    state: dict[int, Any] = {}
    groups: list[dict[str, Any]] = []
    for optimizer in optimizers:
        first = sum(len(group["params"]) for group in groups)
        state |= {first + index: values for index, values in optimizer["state"].items()}
        for group in optimizer["param_groups"]:
            indices = [first + index for index in group["params"]]
            groups.append(
                group | {"params": indices, "lr": float(group["lr"]), "capturable": False}
            )
    return {"state": state, "param_groups": groups}


def upgrade_checkpoint(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The content of a checkpoint.pt, as the current version has it."""
    state = dict(stored)
    version = stored["format_version"]
    settings = state["settings"] = upgrade_settings(state["settings"])
    if version < 3:  # an update was one batch
        batch = settings["batch_size"] or settings["batch_tokens"]
        state["progress"] = state["progress"] | {"update_size": batch}
    if version < 6:
        states = {device: state.pop(f"{device}_rng") for device in ("cpu", "cuda")}
        state["generators"] = {device: rng for device, rng in states.items() if rng is not None}
    if version < 7:
        progress = state["progress"] = state["progress"] | {"commits": ["unknown"]}
        scores, row, revision = (progress.pop(n, None) for n in ("before", "parent", "revision"))
        parent = {"revision": revision, "is_fine_tuned": bool(scores), "scores": scores, "row": row}
        progress["parent"] = parent if settings.get("init_from") else None
    if version < 8:  # each epoch had one validation
        progress = state["progress"] = dict(state["progress"])
        progress["epoch"] = len(progress["history"])
        for name in ("tokens", "loss"):
            progress[f"recent_{name}"] = progress.pop(f"epoch_{name}", 0)
    if version < 9:
        progress = state["progress"] = dict(state["progress"])
        state["recent_weights"] = []
        state["optimizer"] = as_one_optimizer(state.pop("optimizers"))
        progress["code_digests"] = list(progress["commits"])
        if steps := progress.get("warm_from"):
            progress["extended_from"] = [{"epochs": None, "max_steps": steps, "minutes": None}]
    return state
