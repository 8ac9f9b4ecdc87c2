"""Score and compare systems. `python evaluate.py --help` lists the options."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from config import SettingError, option, require, switch
from data.audit import SeenLines
from evaluation.comparison import Comparison, compare, mean_of, metrics_for
from evaluation.outputs import Decoding, save_outputs
from evaluation.seeds import Groups, group_seeds, has_seeds, is_ranking
from evaluation.significance import against
from evaluation.systems import System, short_names
from evaluation.tables import FORMATS, Table, comparison_table, for_paper, settings_tables
from evaluation.test_sets import TestSet
from utils.console import log
from utils.errors import out_of_memory, plain_errors
from utils.files import check_output, open_output
from utils.flags import parse_arguments
from utils.languages import Direction, english_name
from utils.plots import Curves, draw_curves, picture_format
from utils.process import set_up_command


@dataclass(frozen=True)
class Arguments(Decoding):
    """Score models or output files, and test their differences for significance."""

    baseline: str | None = option(None, metavar="SYSTEM")
    """The path or label of the system that the others are tested against. The default is the first
    one or, in a table of many runs, the best."""
    metric: Literal["auto", "bleu", "chrf", "chrf++", "ter"] = "auto"
    """The score that sorts the table. auto sorts only a table of many runs, by BLEU."""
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
    save_outputs: Path | None = option(None, metavar="FOLDER")
    """Write the sources, the references and each system's output into this folder, as text."""


class Result(NamedTuple):
    direction: Direction
    test: TestSet
    outputs: list[list[str]]
    scores: Comparison


def find_baseline(arguments: Arguments, groups: Groups) -> int | None:
    """Return the place among the systems of the one that --baseline names."""
    if arguments.baseline is None:
        return None
    systems = arguments.systems
    rows = [group.rows[0] for group in groups if group.name == arguments.baseline]
    rows += (row for row, system in enumerate(systems) if system.is_called(arguments.baseline))
    if not rows:
        names = [group.name for group in groups] or [system.title for system in systems]
        cause = f"--baseline {arguments.baseline} is none of the systems"
        raise SettingError(f"{cause}; add it to --model, or choose from {', '.join(names)}.")
    return rows[0]


def score(
    arguments: Arguments, groups: Groups, baseline: int | None, direction: Direction, test: TestSet
) -> Result:
    log.info(f"Scoring against {test.name}, {len(test.references[0]):,} sentences.")
    outputs = arguments.outputs(direction, test)
    metric = None if arguments.metric == "auto" else arguments.metric
    metrics = metrics_for(test.references[0], direction[1] if arguments.moses else None)
    shows_ranking = is_ranking(groups) and not arguments.json
    if shows_ranking and metric != "ter":  # which is too slow for many runs
        del metrics["ter"]
    systems = [
        (system.title, lines, SeenLines.of_run_around(system.path))
        for system, lines in zip(arguments.systems, outputs, strict=True)
    ]
    scored = compare(systems, test, metrics)
    means = [group.scores(scored) for group in groups]

    if shows_ranking or has_seeds(groups):  # one seed's luck says nothing, so groups are tested
        baseline_group = 0
        if baseline is not None:
            baseline_group = [baseline in group.rows for group in groups].index(True)
        elif shows_ranking:
            merits = [mean.merit(metric or "bleu") for mean in means]
            baseline_group = merits.index(max(merits))
        means = against(means, baseline_group)
    else:
        scored = against(scored, baseline or 0)
    title = " to ".join(direction)
    scores = Comparison(title, scored, means, arguments.describe_decoding(), metric)
    return Result(direction, test, outputs, scores)


def as_json(scores: Comparison, groups: Groups) -> list[dict[str, Any]]:
    objects = [system.as_json() for system in scores.systems]
    for group, means in zip(groups, scores.groups, strict=True):
        tested = {key: value for key, value in means.as_json().items() if key.startswith("p_value")}
        for row in group.rows:
            objects[row] |= tested
            if group.seeds:
                objects[row]["group"] = group.as_json(scores.systems, means) | tested
    return objects


def curves(systems: Sequence[System], groups: Groups) -> list[Curves]:
    """Return the histories of each group of seeds, or else of each run."""
    names = [group.name for group in groups] or [system.title for system in systems]
    members = [[systems[row] for row in group.rows] for group in groups]
    members = members or [[system] for system in systems]
    drawn = []
    for name, runs in zip(short_names(names), members, strict=True):
        histories = [run.history() for run in runs]
        if all(histories):
            drawn.append(Curves(name, histories, is_fine_tuned=bool(runs[0].results.get("before"))))
    return drawn


def write_report(
    arguments: Arguments, results: list[Result], groups: Groups, tables: list[Table]
) -> None:
    """Write the HTML page. `tables` are those that span several directions or runs."""
    from evaluation.analysis import Analysis
    from evaluation.report import Section, report

    systems, sections = arguments.systems, []
    is_assumed = arguments.ref and not any(system.is_model or system.run for system in systems)
    for direction, test, outputs, scores in results:
        langs = (arguments.src_lang, arguments.tgt_lang) if is_assumed else direction
        source, target = (english_name(lang) if lang else "an unnamed language" for lang in langs)
        title = f"From {source} to {target}" if any(langs) else "Languages not named"
        analysis = Analysis(outputs, test.references, test.sources, test.training_targets)
        sections.append(Section(test.name, title, comparison_table(scores, groups), analysis))
    page = report([system.title for system in systems], sections, tables, curves(systems, groups))
    write(arguments.report, page.encode(errors="replace"))


def write(path: Path | None, content: bytes) -> None:
    with open_output(path) as file:
        file.write(content)
    log.info(f"Wrote {path}")


def mean_over_directions(results: Sequence[Result], groups: Groups) -> Comparison:
    means = mean_of([result.scores.systems for result in results])
    return results[0].scores._replace(
        title=f"Mean of {len(results)} directions",
        systems=means,
        groups=[group.scores(means) for group in groups],
    )


def print_tables(
    arguments: Arguments, results: Sequence[Result], overall: Comparison, groups: Groups
) -> None:
    comparisons = [result.scores for result in results]
    if arguments.format == "latex":
        for row, result in enumerate(results):  # a caption must name the test set
            langs = f", {result.scores.title}" if len(results) > 1 else ""
            comparisons[row] = result.scores._replace(
                title=f"Scores on {result.test.caption}{langs}"
            )
    elif len(results) == 1:
        comparisons = [overall._replace(title="")]
    if len(results) > 1:
        comparisons.append(overall)

    if arguments.format == "latex":
        tables = [comparison_table(*for_paper(scores, groups)) for scores in comparisons]
    else:
        tables = [comparison_table(scores, groups) for scores in comparisons]
        tables += settings_tables(groups)
    print("\n\n".join(map(FORMATS[arguments.format], tables)))


def print_json(results: Sequence[Result], overall: Comparison, groups: Groups) -> None:
    objects = as_json(overall, groups)
    for result in results if len(results) > 1 else ():
        for whole, part in zip(objects, as_json(result.scores, groups), strict=True):
            whole.setdefault("directions", {})["-".join(result.direction)] = part
    print(json.dumps(objects, indent=1, ensure_ascii=False))


def evaluate(arguments: Arguments) -> None:
    arguments.check()
    tests = {direction: arguments.test_set(direction) for direction in arguments.directions()}
    for direction, test in tests.items():
        arguments.check_run_outputs(direction, test)
    groups = group_seeds(arguments.systems)
    baseline = find_baseline(arguments, groups)
    writes = arguments.report or arguments.plot or arguments.save_outputs
    inputs = arguments.input_files(list(tests)) if writes else []
    check_output("--report", arguments.report, inputs)
    check_output("--plot", arguments.plot, inputs)
    if arguments.plot:
        kind = picture_format("--plot", arguments.plot)
        runs = curves(arguments.systems, groups)
        require(runs, "--plot draws the curves of runs, but none of the systems is a run's folder.")
        write(arguments.plot, draw_curves(runs, kind))

    results = [score(arguments, groups, baseline, *item) for item in tests.items()]
    has_directions = len(results) > 1
    overall = mean_over_directions(results, groups) if has_directions else results[0].scores
    if arguments.save_outputs:
        for direction, test, outputs, _ in results:
            folder = arguments.save_outputs / ("-".join(direction) if has_directions else "")
            save_outputs(folder, arguments.systems, outputs, test, inputs)
    if arguments.report:  # its sections have each direction's own table
        summaries = [comparison_table(overall, groups)] if has_directions else []
        write_report(arguments, results, groups, summaries + settings_tables(groups))
    if is_ranking(groups) and groups[1:] and arguments.split != "val" and not arguments.ref:
        log.info("To choose among runs, add --split val. A test score is for reporting.")
    if arguments.json:
        print_json(results, overall, groups)
    else:
        print_tables(arguments, results, overall, groups)


def main() -> None:
    set_up_command()
    with plain_errors(), out_of_memory("Lower --beam-size."):
        evaluate(parse_arguments(Arguments))


if __name__ == "__main__":
    main()
