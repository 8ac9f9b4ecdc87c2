"""Score and compare systems. `python evaluate.py --help` lists the options."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Sequence
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import NamedTuple, get_args

import inference  # loads torch only when a part of it is used, so --help answers at once
from config import Engine, check_encoding
from evaluation.comparison import Scored, compare, mean_of
from evaluation.seeds import SeedGroup, group_seeds
from evaluation.systems import Direction, Selection, System
from evaluation.tables import FORMATS, Table, group_tables, score_table
from evaluation.test_sets import TestSet, read_aligned
from inference.folder import read_history
from utils.console import log, set_up_console
from utils.errors import out_of_memory, plain_errors
from utils.flags import refuse_repeated_flags
from utils.languages import english_name
from utils.streams import check_output, open_output


class Result(NamedTuple):
    """Every system's output and scores in one direction."""

    direction: Direction
    test: TestSet
    outputs: list[list[str]]
    scored: list[Scored]


def parse_arguments() -> argparse.Namespace:
    # argparse, unlike tyro, keeps models and files in the order in which they are named.
    parser = argparse.ArgumentParser(
        description="Score models or output files, and test each against the first.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    for flag, metavar, text in (
        ("--model", "MODEL", "a folder, pretrained, or hf:OWNER/NAME (default: the newest run)"),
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
    add("--data", help="a corpus as in train.py (default: the run's own, else multi30k)")
    add("--split", help="test, val, train or a test set's name (default: test, or else val)")
    add("--src-lang", help="by default the models' or the corpus's, else de")
    add("--tgt-lang", help="by default the models' or the corpus's, else en")
    add("--columns", help="the source and target columns of a --data file, such as 2,1")
    add("--encoding", help="of the files that are read (default: utf-8)")
    add("--moses", action="store_true", help="add the papers' BLEU, on lowercased Moses tokens")
    add("--format", choices=FORMATS, default="text", help="of the table (default: text)")
    add("--json", action="store_true", help="give a list with an object for each system")
    add("--report", type=Path, metavar="FILE.html", help="write a page with the details")
    add("--raw", action="store_true", help="translate without splitting or masking")
    add("--beam-size", type=int, help="by default each model's")
    add("--engine", choices=get_args(Engine), default="torch", help="default: torch, as in a run")
    add("--device", default="auto", help="auto (the default), cpu, cuda, cuda:N or mps")
    refuse_repeated_flags(sys.argv[1:], repeatable=("--model", "--hyp", "--ref"))
    arguments = parser.parse_args()
    arguments.systems = arguments.systems or [System(str(inference.find_model()), True)]
    check_encoding(arguments.encoding or "utf-8")
    return arguments


def score_direction(arguments: argparse.Namespace, direction: Direction, test: TestSet) -> Result:
    """Read or make each system's translations, and compare them."""
    systems = arguments.systems
    log.info(f"Scoring against {test.name}, {len(test.references[0]):,} sentences.")
    outputs = {  # files first, so that a faulty one wastes no translation
        system: read_aligned(system.path, test, arguments.encoding or "utf-8")
        for system in systems
        if not system.is_model
    }
    for system in (system for system in systems if system not in outputs):
        translator = inference.Translator(
            system.name,
            device=arguments.device,
            engine=arguments.engine,
            beam_size=arguments.beam_size,
            src_lang=direction[0],
            tgt_lang=direction[1],
            raw=arguments.raw,
        )
        log.info(f"Translating {translator.describe()}")
        outputs[system] = translator.translate(test.sources or [])
    named = [(system.name, outputs[system]) for system in systems]
    scored = compare(named, test.references, direction[1] if arguments.moses else None)
    return Result(direction, test, [lines for _, lines in named], scored)


def as_json(results: Sequence[Result], overall: list[Scored], groups: list[SeedGroup]) -> str:
    objects = [system.as_json() for system in overall]
    for row, (system, own) in enumerate(zip(overall, objects, strict=True)):
        if len(results) > 1:
            own["directions"] = {"-".join(r.direction): r.scored[row].as_json() for r in results}
        for group in groups:
            if system in group.members:
                own["group"] = group.as_json()
    return json.dumps(objects, indent=1, ensure_ascii=False)


def write_report(
    arguments: argparse.Namespace, results: Sequence[Result], summaries: Sequence[Table]
) -> None:
    from evaluation.analysis import Analysis
    from evaluation.report import Section, report

    systems, sections = arguments.systems, []
    is_assumed = arguments.ref and not any(system.is_model or system.run for system in systems)
    for direction, test, outputs, scored in results:
        langs = (arguments.src_lang, arguments.tgt_lang) if is_assumed else direction
        source, target = (english_name(lang) if lang else "an unnamed language" for lang in langs)
        title = f"From {source} to {target}" if any(langs) else "Languages not named"
        analysis = Analysis(outputs, test.references, test.sources, test.training_targets)
        sections.append(Section(test.name, title, score_table(scored), analysis))
    histories = [(own.name, history) for own in systems if (history := read_history(own.path))]
    page = report([system.name for system in systems], sections, summaries, histories)
    with open_output(arguments.report) as file:
        file.write(page.encode(errors="replace"))
    log.info(f"Wrote {arguments.report}")


def evaluate(arguments: argparse.Namespace) -> None:
    selection = Selection(**{flag.name: vars(arguments)[flag.name] for flag in fields(Selection)})
    tests = {direction: selection.test_set(direction) for direction in selection.directions()}
    if arguments.report:
        check_output("--report", arguments.report, selection.input_files(list(tests)))
    results = [score_direction(arguments, direction, test) for direction, test in tests.items()]
    if len(results) == 1:
        overall, tables, summaries = results[0].scored, [score_table(results[0].scored)], []
    else:
        overall = mean_of([result.scored for result in results])
        tables = [score_table(result.scored, " to ".join(result.direction)) for result in results]
        summaries = [score_table(overall, f"Mean of {len(results)} directions")]
    groups = group_seeds(overall, [system.run for system in arguments.systems])
    summaries += group_tables(groups)
    if arguments.json:
        print(as_json(results, overall, groups))
    else:
        print("\n\n".join(map(FORMATS[arguments.format], tables + summaries)))
    if arguments.report:
        write_report(arguments, results, summaries)


def main() -> None:
    set_up_console()
    with plain_errors(), out_of_memory("Lower --beam-size."):
        evaluate(parse_arguments())


if __name__ == "__main__":
    main()
