"""Each system's translation of a test set: read from a file, stored by its run, or made anew."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import inference  # loads torch only when a part of it is used
from config import Engine, SearchConfig, switch
from data.corpora.other_toolkits import warn_if_prepared
from evaluation.systems import Selection, System, short_names
from evaluation.test_sets import TestSet, read_aligned
from inference.folder import read_model
from utils.console import log, warn_once
from utils.files import check_output, write_atomically
from utils.languages import Direction

CHECKED_LINES = 200  # of a file, for their order
CLOSE_MATCH = 0.4  # the share of words that a line has in common with its own reference


@dataclass(frozen=True)
class Decoding(Selection):
    """The flags of evaluate.py that choose how the models translate."""

    raw: bool = switch()
    """Score the model alone, without the text handling."""
    beam_size: int | None = None
    """The beam size. The default is the one stored with each model."""
    with_edits: bool = switch()
    """Translate again with the present code, even if your edits have changed a model's output."""
    engine: Engine = "torch"
    """The library that runs the models. torch reproduces the scores in results.json."""
    device: str = "auto"
    """auto, cpu, cuda, cuda:N or mps."""

    def outputs(self, direction: Direction, test: TestSet) -> list[list[str]]:
        """Return each system's translation of the test set."""
        outputs = {}
        for system in self.systems:  # files are read first, so that a faulty one wastes no time
            if not system.is_model:
                outputs[system] = read_aligned(system.path, test, self.encoding or "utf-8")
                warn_if_prepared(system.name, outputs[system])
                if not system.run:
                    warn_if_out_of_order(system.name, outputs[system], test)
        warn_if_prepared(test.name, *test.references)
        for system in self.models:
            if system not in outputs:
                outputs[system] = self.translate(system, direction, test.sources or [])
        return [outputs[system] for system in self.systems]

    def translate(self, system: System, direction: Direction, sources: list[str]) -> list[str]:
        """Return what a run's own code has made of these sources, or else translate them."""
        is_as_trained = self.engine == "torch" and not (self.beam_size or self.with_edits)
        if is_as_trained and (stored := system.stored_output(direction, sources, self.raw)):
            return stored
        src_lang, tgt_lang = direction
        translator = inference.Translator(
            system.name,
            src_lang=src_lang,
            tgt_lang=tgt_lang,
            device=self.device,
            engine=self.engine,
            beam_size=self.beam_size,
            raw=self.raw,
            with_edits=self.with_edits,
        )
        log.info(f"Translating {translator.describe()}")
        if system.run and not (self.with_edits or system.has_probe):
            warn_once(
                f"warning: {system.name} is from an earlier version, so it is not checked that "
                "the present code runs it as it was trained."
            )
        return translator.translate(sources)

    def describe_decoding(self) -> str:
        """Say in a sentence or two how the systems' outputs were made, as far as that is known."""
        systems_by_method: dict[str, list[str]] = {}
        names = short_names([system.title for system in self.systems])
        for system, name in zip(self.systems, names, strict=True):
            systems_by_method.setdefault(self.method_of(system), []).append(name)
        if len(systems_by_method) == 1:
            (method,) = systems_by_method
            return method and f"Decoded {method}."
        return " ".join(
            f"{', '.join(dict.fromkeys(members))}: decoded {method}."
            for method, members in systems_by_method.items()
            if method
        )

    def method_of(self, system: System) -> str:
        if system.is_model:
            return describe_method(read_model(system.path).search, self.raw, self.beam_size)
        if system.run and (system.run.model / "config.json").is_file():  # its test.hyp
            return describe_method(read_model(system.run.model).search, raw=False)
        return ""


def describe_method(search: SearchConfig, raw: bool, beam_size: int | None = None) -> str:
    handling = "by the model alone (raw)" if raw else "with text handling"
    if search.mbr_samples and not (raw or beam_size):
        return f"{handling}, by MBR over {search.mbr_samples} samples"
    return f"{handling}, with a beam of {beam_size or search.beam_size}"


def warn_if_out_of_order(name: str, lines: Sequence[str], test: TestSet) -> None:
    """Warn if many lines are close to another line's reference, and not to their own."""
    references = list(map(words_of, test.references[0]))
    rows = range(0, len(lines), len(lines) // CHECKED_LINES + 1)
    other_rows = set()
    for row in rows:
        words = words_of(lines[row])
        own = overlap(words, references[row])
        if own < CLOSE_MATCH:
            overlaps = [overlap(words, reference) for reference in references]
            if max(overlaps) >= max(2 * own, CLOSE_MATCH):
                other_rows.add(overlaps.index(max(overlaps)))
    if len(other_rows) > max(len(rows) // 4, 2):
        log.warning(
            f"warning: {name} does not match {test.name} line by line: many of its lines translate "
            "another line. Check whether it is sorted, or has lost or gained lines."
        )


def words_of(line: str) -> set[str]:
    return set(re.findall(r"\w+", line.casefold()))


def overlap(first: set[str], second: set[str]) -> float:
    shared = len(first & second)
    return shared / max(len(first) + len(second) - shared, 1)


def save_outputs(
    folder: Path,
    systems: Sequence[System],
    outputs: Sequence[Sequence[str]],
    test: TestSet,
    inputs: Sequence[Path | None],
) -> None:
    """Write the sources, the references and each system's output, with a sentence on each line."""
    texts: list[tuple[str, Sequence[str]]] = [("source", test.sources)] if test.sources else []
    texts += (("reference", lines) for lines in test.references)
    texts += zip(short_names([system.title for system in systems]), outputs, strict=True)
    folder.mkdir(parents=True, exist_ok=True)
    files: dict[Path, Sequence[str]] = {}
    for name, lines in texts:
        stem = re.sub(r"[^\w.+-]+", "-", name.removesuffix(".txt")).strip("-.") or "system"
        path = folder / f"{stem}.txt"
        number = 1
        while str(path).casefold() in (str(taken).casefold() for taken in files):
            number += 1
            path = folder / f"{stem}-{number}.txt"
        check_output("--save-outputs", path, inputs)
        files[path] = lines
    for path, lines in files.items():
        content = "".join(f"{' '.join(line.split())}\n" for line in lines)
        write_atomically(path, content.encode(errors="replace"))
    log.info(f"Wrote {', '.join(path.name for path in files)} into {folder}")
