"""Score and compare systems. `python evaluate.py --help` lists the options."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import inference  # loads torch only when a part of it is used, so --help answers at once
from config import Engine, switch
from data.corpora.other_toolkits import warn_if_prepared
from evaluation.comparison import Scored, compare, mean_of, metrics_for
from evaluation.seeds import SeedGroup, compare_groups, group_seeds
from evaluation.systems import Selection
from evaluation.tables import FORMATS, Table, group_table, score_table, settings_table
from evaluation.test_sets import TestSet, read_aligned
from utils.console import log
from utils.errors import out_of_memory, plain_errors
from utils.flags import parse_arguments
from utils.languages import Direction, english_name
from utils.process import set_up_command
from utils.streams import check_output, open_output


@dataclass(frozen=True)
class Arguments(Selection):
    """Score models or output files, and test each against the first."""

    moses: bool = switch()
    """Add the papers' BLEU, on lowercased Moses tokens."""
    format: Literal["text", "markdown", "latex"] = "text"
    """Of the tables."""
    json: bool = switch()
    """Give a list with an object for each system."""
    report: Path | None = None
    """Write the details into this HTML page."""
    raw: bool = switch()
    """Translate without splitting or masking."""
    beam_size: int | None = None
    """By default each model's."""
    engine: Engine = "torch"
    """What runs a model. torch gives the scores of a run's results.json."""
    device: str = "auto"
    """auto, cpu, cuda, cuda:N or mps."""


class Comparison(NamedTuple):
    """The scores in one direction, or their means over several."""

    title: str
    systems: list[Scored]
    groups: list[Scored]


class Result(NamedTuple):
    direction: Direction
    test: TestSet
    outputs: list[list[str]]
    scores: Comparison


def translations(arguments: Arguments, direction: Direction, test: TestSet) -> list[list[str]]:
    """Read or make each system's output."""
    outputs = {  # files first, so that a faulty one wastes no translation
        system: read_aligned(system.path, test, arguments.encoding or "utf-8")
        for system in arguments.systems
        if not system.is_model
    }
    for system, lines in outputs.items():
        warn_if_prepared(system.name, lines)
    warn_if_prepared(test.name, *test.references)
    for system in (system for system in arguments.systems if system not in outputs):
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
    return [outputs[system] for system in arguments.systems]


def score_direction(
    arguments: Arguments, groups: Sequence[SeedGroup], direction: Direction, test: TestSet
) -> Result:
    log.info(f"Scoring against {test.name}, {len(test.references[0]):,} sentences.")
    outputs = translations(arguments, direction, test)
    metrics = metrics_for(test.references[0], direction[1] if arguments.moses else None)
    named = zip(arguments.systems, outputs, strict=True)
    scored = compare([(own.name, lines, own.seen_lines()) for own, lines in named], test, metrics)
    if has_seeds(groups):  # one seed's luck says nothing of a method, so only groups are tested
        scored = [system.untested() for system in scored]
        of_groups = compare_groups(groups, scored, outputs, test.references, metrics)
    else:
        of_groups = [group.scores(scored) for group in groups]
    return Result(direction, test, outputs, Comparison(" to ".join(direction), scored, of_groups))


def has_seeds(groups: Sequence[SeedGroup]) -> bool:
    return any(group.rows[1:] for group in groups)


def as_json(scores: Comparison, groups: Sequence[SeedGroup]) -> list[dict[str, Any]]:
    objects = [system.as_json() for system in scores.systems]
    for group, own in zip(groups, scores.groups, strict=True):
        tested = {key: value for key, value in own.as_json().items() if key.startswith("p_value")}
        for row in group.rows:
            objects[row] |= tested
            if group.seeds:
                objects[row]["group"] = group.as_json(scores.systems, own) | tested
    return objects


def as_tables(scores: Comparison, groups: Sequence[SeedGroup]) -> list[Table]:
    of_groups = [group_table(groups, scores.groups, scores.title)] if has_seeds(groups) else []
    return [score_table(scores.systems, scores.title), *of_groups]


def write_report(
    arguments: Arguments, results: Sequence[Result], summaries: Sequence[Table]
) -> None:
    from evaluation.analysis import Analysis
    from evaluation.report import Section, report

    systems, sections = arguments.systems, []
    is_assumed = arguments.ref and not any(system.is_model or system.run for system in systems)
    for direction, test, outputs, scores in results:
        langs = (arguments.src_lang, arguments.tgt_lang) if is_assumed else direction
        source, target = (english_name(lang) if lang else "an unnamed language" for lang in langs)
        title = f"From {source} to {target}" if any(langs) else "Languages not named"
        analysis = Analysis(outputs, test.references, test.sources, test.training_targets)
        sections.append(Section(test.name, title, score_table(scores.systems), analysis))
    histories = [(own.name, history) for own in systems if (history := own.history())]
    page = report([system.name for system in systems], sections, summaries, histories)
    with open_output(arguments.report) as file:
        file.write(page.encode(errors="replace"))
    log.info(f"Wrote {arguments.report}")


def evaluate(arguments: Arguments) -> None:
    arguments.check()
    tests = {direction: arguments.test_set(direction) for direction in arguments.directions()}
    for direction, test in tests.items():
        arguments.check_run_outputs(direction, test)
    if arguments.report:
        check_output("--report", arguments.report, arguments.input_files(list(tests)))
    groups = group_seeds(arguments.systems)
    results = [score_direction(arguments, groups, *each) for each in tests.items()]
    overall = results[0].scores._replace(title="")
    parts = [result.scores for result in results] if results[1:] else []
    if parts:
        means = mean_of([part.systems for part in parts])
        title = f"Mean of {len(parts)} directions"
        overall = Comparison(title, means, [group.scores(means) for group in groups])
    tables = [table for scores in (*parts, overall) for table in as_tables(scores, groups)]
    if (of_runs := [group for group in groups if group.seeds])[1:]:
        tables.append(settings_table(of_runs))
    if arguments.report:  # its sections have each direction's own table
        own = [score_table(scores.systems, scores.title) for scores in parts or [overall]]
        write_report(arguments, results, [table for table in tables if table not in own])
    if not arguments.json:
        return print("\n\n".join(map(FORMATS[arguments.format], tables)))
    objects = as_json(overall, groups)
    for result in results if parts else ():
        for whole, own_object in zip(objects, as_json(result.scores, groups), strict=True):
            whole.setdefault("directions", {})["-".join(result.direction)] = own_object
    print(json.dumps(objects, indent=1, ensure_ascii=False))


def main() -> None:
    set_up_command()
    with plain_errors(), out_of_memory("Lower --beam-size."):
        evaluate(parse_arguments(Arguments))


if __name__ == "__main__":
    main()
