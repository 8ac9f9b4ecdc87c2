"""Score and compare systems. `python evaluate.py --help` lists the options."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import inference  # loads torch only when a part of it is used, so --help answers at once
from config import Engine, require, switch
from data.audit import SeenLines
from data.corpora.other_toolkits import warn_if_prepared
from evaluation.comparison import Comparison, compare, mean_of, metrics_for
from evaluation.seeds import Groups, compare_groups, group_seeds, has_seeds, is_ranking
from evaluation.systems import Selection, System
from evaluation.tables import FORMATS, Table, bleu_of, comparison_table, settings_tables
from evaluation.test_sets import TestSet, read_aligned
from utils.console import log
from utils.errors import out_of_memory, plain_errors
from utils.files import check_output, open_output
from utils.flags import parse_arguments
from utils.languages import Direction, english_name
from utils.plots import Curves, draw_curves, picture_format
from utils.process import set_up_command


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


class Result(NamedTuple):
    direction: Direction
    test: TestSet
    outputs: list[list[str]]
    scores: Comparison


def translations(arguments: Arguments, direction: Direction, test: TestSet) -> list[list[str]]:
    """Read or make each system's output."""
    outputs = {}  # files are read first, so that a faulty one wastes no translation
    for system in (system for system in arguments.systems if not system.is_model):
        outputs[system] = read_aligned(system.path, test, arguments.encoding or "utf-8")
        warn_if_prepared(system.name, outputs[system])
    warn_if_prepared(test.name, *test.references)
    is_as_run = arguments.engine == "torch" and not (arguments.raw or arguments.beam_size)
    for system in (system for system in arguments.systems if system not in outputs):
        if is_as_run and (stored := system.stored_output(direction, test.sources or [])):
            outputs[system] = stored
            continue
        options = {name: vars(arguments)[name] for name in ("device", "engine", "beam_size", "raw")}
        src, tgt = direction
        translator = inference.Translator(system.name, src_lang=src, tgt_lang=tgt, **options)
        log.info(f"Translating {translator.describe()}")
        outputs[system] = translator.translate(test.sources or [])
    return [outputs[system] for system in arguments.systems]


def score(arguments: Arguments, groups: Groups, direction: Direction, test: TestSet) -> Result:
    log.info(f"Scoring against {test.name}, {len(test.references[0]):,} sentences.")
    outputs = translations(arguments, direction, test)
    metrics = metrics_for(test.references[0], direction[1] if arguments.moses else None)
    # Many runs are ranked, by the quick metrics alone. --json has every figure.
    is_brief = is_ranking(groups) and not arguments.json
    if is_brief:
        del metrics["ter"], metrics["chrf++"]
    named = zip(arguments.systems, outputs, strict=True)
    systems = [(s.title, lines, SeenLines.of_run_around(s.path)) for s, lines in named]
    scored = compare(systems, test, metrics, with_bootstrap=not is_brief)
    means = [group.scores(scored) for group in groups]
    if is_brief or has_seeds(groups):  # one seed's luck says nothing, so only groups are tested
        scored = [system.untested() for system in scored]
        baseline = means.index(max(means, key=bleu_of)) if is_brief else 0
        means = compare_groups(groups, baseline, scored, outputs, test, metrics)
    return Result(direction, test, outputs, Comparison(" to ".join(direction), scored, means))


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
    named = [(group.name, [systems[row] for row in group.rows]) for group in groups]
    named = named or [(system.title, [system]) for system in systems]
    histories = ((name, [run.history() for run in runs]) for name, runs in named)
    return [(name, runs) for name, runs in histories if all(runs)]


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
        kind, runs = picture_format("--plot", arguments.plot), curves(arguments.systems, groups)
        require(runs, "--plot draws the curves of runs, but none of the systems is a run's folder.")
        write(arguments.plot, draw_curves(runs, kind))
    results = [score(arguments, groups, *item) for item in tests.items()]
    overall = results[0].scores
    parts = [result.scores for result in results] if results[1:] else []
    if parts:
        means = mean_of([part.systems for part in parts])
        title = f"Mean of {len(parts)} directions"
        overall = Comparison(title, means, [group.scores(means) for group in groups])
    tables = [comparison_table(scores, groups) for scores in (*parts, overall)]
    if not parts:  # a caption must name the test set
        title = f"Scores on {results[0].test.name}" if arguments.format == "latex" else ""
        tables[0] = tables[0]._replace(title=title)
    tables += settings_tables(groups) if arguments.format != "latex" else []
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
