"""Score and compare systems. `python evaluate.py --help` lists the options."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import inference  # loads torch only when a part of it is used, so --help answers at once
from config import Engine, require, switch
from data.corpora.other_toolkits import warn_if_prepared
from evaluation.comparison import Scored, compare, mean_of, metrics_for
from evaluation.seeds import SeedGroup, compare_groups, group_seeds, has_seeds
from evaluation.systems import Selection, System
from evaluation.tables import (
    FORMATS,
    MOST_SETTINGS,
    Table,
    bleu_of,
    ranking_table,
    score_table,
    setting_columns,
    settings_table,
)
from evaluation.test_sets import TestSet, read_aligned
from utils.console import log
from utils.errors import out_of_memory, plain_errors
from utils.flags import parse_arguments
from utils.languages import Direction, english_name
from utils.plots import PICTURES, Curves, draw_curves
from utils.process import set_up_command
from utils.streams import check_output, open_output


@dataclass(frozen=True)
class Arguments(Selection):
    """Score models or output files, and test their differences for significance."""

    moses: bool = switch()
    """Add the papers' BLEU, on lowercased Moses tokens."""
    format: Literal["text", "markdown", "latex"] = "text"
    """The format of the tables."""
    json: bool = switch()
    """Print JSON, with an object for each system."""
    report: Path | None = None
    """Write the details into this HTML page."""
    plot: Path | None = None
    """Draw the runs' validation curves into this .pdf, .svg or .png file."""
    raw: bool = switch()
    """Score the model alone, without the text handling."""
    beam_size: int | None = None
    """The beam size. The default is the one stored with each model."""
    engine: Engine = "torch"
    """The library that runs the models. torch reproduces the scores in results.json."""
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
    is_as_run = arguments.engine == "torch" and not (arguments.raw or arguments.beam_size)
    for system in (system for system in arguments.systems if system not in outputs):
        if is_as_run and (stored := system.stored_output(direction, test.sources or [])):
            outputs[system] = stored
            continue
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
    # Many runs are ranked, by the quick metrics alone. --json has every figure.
    is_brief = is_ranking(groups) and not arguments.json
    if is_brief:
        del metrics["ter"], metrics["chrf++"]
    named = zip(arguments.systems, outputs, strict=True)
    systems = [(system.title, lines, system.seen_lines()) for system, lines in named]
    scored = compare(systems, test, metrics, with_bootstrap=not is_brief)
    means = [group.scores(scored) for group in groups]
    if is_brief or has_seeds(groups):  # one seed's luck says nothing, so only groups are tested
        scored = [system.untested() for system in scored]
        baseline = means.index(max(means, key=bleu_of)) if is_brief else 0
        means = compare_groups(groups, baseline, scored, outputs, test.references, metrics)
    return Result(direction, test, outputs, Comparison(" to ".join(direction), scored, means))


def is_ranking(groups: Sequence[SeedGroup]) -> bool:
    return has_seeds(groups) or sum(len(group.seeds) for group in groups) > 2


def as_json(scores: Comparison, groups: Sequence[SeedGroup]) -> list[dict[str, Any]]:
    objects = [system.as_json() for system in scores.systems]
    for group, means in zip(groups, scores.groups, strict=True):
        tested = {key: value for key, value in means.as_json().items() if key.startswith("p_value")}
        for row in group.rows:
            objects[row] |= tested
            if group.seeds:
                objects[row]["group"] = group.as_json(scores.systems, means) | tested
    return objects


def as_table(scores: Comparison, groups: Sequence[SeedGroup]) -> Table:
    if is_ranking(groups):
        return ranking_table(groups, scores.groups, scores.systems, scores.title)
    return score_table(scores.systems, scores.title)


def curves(systems: Sequence[System], groups: Sequence[SeedGroup]) -> list[Curves]:
    """Return the histories of each group of seeds, or else of each run."""
    named = [(group.name, [systems[row] for row in group.rows]) for group in groups]
    named = named or [(system.title, [system]) for system in systems]
    histories = ((name, [run.history() for run in runs]) for name, runs in named)
    return [(name, runs) for name, runs in histories if all(runs)]


def write_report(
    arguments: Arguments,
    results: Sequence[Result],
    groups: Sequence[SeedGroup],
    summaries: Sequence[Table],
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
        sections.append(Section(test.name, title, as_table(scores, groups), analysis))
    names = [system.title for system in systems]
    page = report(names, sections, summaries, curves(systems, groups))
    with open_output(arguments.report) as file:
        file.write(page.encode(errors="replace"))
    log.info(f"Wrote {arguments.report}")


def write_plot(path: Path, groups: Sequence[Curves]) -> None:
    kind = path.suffix.lower()
    require(kind in PICTURES, f"--plot takes a name that ends in one of {', '.join(PICTURES)}.")
    require(groups, "--plot draws the curves of runs, but none of the systems is a run's folder.")
    picture = draw_curves(groups, kind[1:])
    with open_output(path) as file:
        file.write(picture)
    log.info(f"Wrote {path}")


def evaluate(arguments: Arguments) -> None:
    arguments.check()
    tests = {direction: arguments.test_set(direction) for direction in arguments.directions()}
    for direction, test in tests.items():
        arguments.check_run_outputs(direction, test)
    groups = group_seeds(arguments.systems)
    if arguments.report:
        check_output("--report", arguments.report, arguments.input_files(list(tests)))
    if arguments.plot:
        check_output("--plot", arguments.plot, arguments.input_files(list(tests)))
        write_plot(arguments.plot, curves(arguments.systems, groups))
    results = [score_direction(arguments, groups, *item) for item in tests.items()]
    overall = results[0].scores
    parts = [result.scores for result in results] if results[1:] else []
    if parts:
        means = mean_of([part.systems for part in parts])
        title = f"Mean of {len(parts)} directions"
        overall = Comparison(title, means, [group.scores(means) for group in groups])
    tables = [as_table(scores, groups) for scores in (*parts, overall)]
    if not parts:  # a caption must name the test set
        title = f"Scores on {results[0].test.name}" if arguments.format == "latex" else ""
        tables[0] = tables[0]._replace(title=title)
    of_runs = [group for group in groups if group.seeds]
    has_settings = is_ranking(groups) and len(setting_columns(groups)) <= MOST_SETTINGS
    if of_runs[1:] and not has_settings and arguments.format != "latex":
        tables.append(settings_table(of_runs))
    if arguments.report:  # its sections have each direction's own table
        write_report(arguments, results, groups, tables[len(results) :])
    if is_ranking(groups) and groups[1:] and arguments.split != "val" and not arguments.ref:
        log.info("To choose among runs, add --split val. A test score is for reporting.")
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
