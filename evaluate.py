"""Score and compare systems. `python evaluate.py --help` lists the options."""

from __future__ import annotations

import argparse
import json
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, get_args

import inference  # loads torch only when a part of it is used, so --help answers at once
from config import Engine, check_encoding, require
from data.corpora.testsets import TestSet, load_test_set, read_aligned, read_test_set
from inference.folder import read_description, read_history
from utils.console import log, set_up_console
from utils.errors import out_of_memory, plain_errors
from utils.scoring.comparison import Scored, compare
from utils.scoring.tables import FORMATS
from utils.streams import check_output, open_output


class System(NamedTuple):
    name: str
    is_model: bool


def parse_arguments() -> argparse.Namespace:
    """By argparse, which keeps models and files in the order in which they are named."""
    parser = argparse.ArgumentParser(
        description="Score models or output files, and test each against the first.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    for flag, metavar, text in (
        ("--model", "MODEL", "a run's folder, its model/, or pretrained (default: the newest run)"),
        ("--hyp", "FILE", "any system's output, a line for a line"),
    ):
        add(
            flag,
            dest="systems",
            action="extend",
            nargs="+",
            type=partial(System, is_model=flag == "--model"),
            metavar=metavar,
            help=text,
        )
    add("--ref", action="extend", nargs="+", type=Path, metavar="FILE", help="in place of --data")
    add("--src", type=Path, metavar="FILE", help="the sources of --ref, which a --model needs")
    add("--data", help="multi30k (the default), sample, or a folder or file as in train.py")
    add("--split", help="test (the default), val, train, or a named test set")
    add("--src-lang", help="by default the first model's, else de")
    add("--tgt-lang", help="by default the first model's, else en")
    add("--columns", help="the source and target columns of a --data file, such as 2,1")
    add("--encoding", default="utf-8", help="of the files that are read (default: utf-8)")
    add("--moses", action="store_true", help="add the papers' BLEU, on lowercased Moses tokens")
    add("--format", choices=FORMATS, default="text", help="of the table (default: text)")
    add("--json", action="store_true", help="give a list with an object for each system")
    add("--report", type=Path, metavar="FILE.html", help="write a page with the details")
    add("--beam-size", type=int, help="by default each model's")
    add("--engine", choices=get_args(Engine), default="torch", help="default: torch, as in a run")
    add("--device", default="auto", help="auto (the default), cpu, cuda, cuda:N or mps")
    arguments = parser.parse_args()
    arguments.systems = arguments.systems or [System(str(inference.find_model()), True)]
    check_encoding(arguments.encoding)
    files = [Path(system.name) for system in arguments.systems]
    check_output("--report", arguments.report, [*files, *(arguments.ref or ()), arguments.src])
    require(arguments.ref or not arguments.src, "--src needs its references; give --ref too.")
    return arguments


def languages(arguments: argparse.Namespace) -> tuple[str, str]:
    """Those of the flags, which every model must agree with."""
    langs = arguments.src_lang, arguments.tgt_lang
    for name in (system.name for system in arguments.systems if system.is_model):
        text = read_description(inference.find_model(name)).text
        langs = langs[0] or text.src_lang, langs[1] or text.tgt_lang
        require(
            langs == (text.src_lang, text.tgt_lang),
            f"{name} translates {text.src_lang} to {text.tgt_lang}, not {langs[0]} to {langs[1]}; "
            "score each pair of languages by itself.",
        )
    return langs[0] or "de", langs[1] or "en"


def test_set(arguments: argparse.Namespace, langs: tuple[str, str]) -> TestSet:
    names = arguments.data or "multi30k", arguments.split or "test"
    if not arguments.ref:
        return load_test_set(*names, *langs, arguments.columns, arguments.encoding)
    require(
        not (arguments.data or arguments.split),
        "--ref replaces --data and --split; leave those out, and name the sources by --src.",
    )
    require(
        arguments.src or not any(system.is_model for system in arguments.systems),
        "A model needs the sentences to translate; name their file by --src.",
    )
    return read_test_set(arguments.ref, arguments.src, arguments.encoding)


def translations(name: str, sources: Collection[str], arguments: argparse.Namespace) -> list[str]:
    translator = inference.Translator(
        name, device=arguments.device, engine=arguments.engine, beam_size=arguments.beam_size
    )
    log.info(f"Translating {translator.describe()}")
    return translator.translate(sources)


def write_report(
    arguments: argparse.Namespace, test: TestSet, scored: list[Scored], outputs: Sequence[list[str]]
) -> None:
    from utils.scoring.analysis import Analysis
    from utils.scoring.report import report

    histories = [
        (name, history)
        for name, is_model in arguments.systems
        if (history := read_history(inference.find_model(name) if is_model else Path(name)))
    ]
    analysis = Analysis(outputs, test.references)
    page = report(scored, analysis, test.sources, test.training_targets, histories)
    with open_output(arguments.report) as file:
        file.write(page.encode(errors="replace"))
    log.info(f"Wrote {arguments.report}")


def evaluate(arguments: argparse.Namespace) -> None:
    langs = languages(arguments)
    test = test_set(arguments, langs)
    log.info(f"Scoring against {test.name}, {len(test.references[0]):,} sentences.")
    read = {  # first, so that a faulty file wastes no translation
        system: read_aligned(Path(system.name), test, arguments.encoding)
        for system in arguments.systems
        if not system.is_model
    }
    outputs = [
        read.get(system) or translations(system.name, test.sources or (), arguments)
        for system in arguments.systems
    ]
    named = [(system.name, lines) for system, lines in zip(arguments.systems, outputs, strict=True)]
    scored = compare(named, test.references, langs[1] if arguments.moses else None)
    if arguments.json:
        print(json.dumps([system.as_json() for system in scored], indent=1, ensure_ascii=False))
    else:
        print(FORMATS[arguments.format](scored))
    if arguments.report:
        write_report(arguments, test, scored, outputs)


def main() -> None:
    set_up_console()
    with plain_errors(), out_of_memory("Lower --beam-size."):
        evaluate(parse_arguments())


if __name__ == "__main__":
    main()
