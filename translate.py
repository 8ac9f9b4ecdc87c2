"""Translate with a trained model. `python translate.py --help` lists the options."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import tyro

import inference  # loads torch only when a part of it is used, so --help answers at once
from config import Engine, require
from data.text import decode_lines, read_lines
from utils.console import log, set_up_console
from utils.errors import plain_errors


@dataclass(frozen=True)
class Arguments:
    """Translate sentences from the arguments, a file or standard input, a line for a line."""

    text: tyro.conf.Positional[tuple[str, ...]] = ()
    """Sentences, each in its own quotes."""
    input: Path | None = None
    """A UTF-8 file with a sentence on each line."""
    output: Path | None = None
    """The file to write, instead of standard output."""
    model: str | None = None
    """A run's folder, its model/, or pretrained. By default the newest run, else pretrained."""
    beam_size: int | None = None
    """Hypotheses kept for each sentence; 1 is greedy search. By default the model's."""
    length_penalty: float | None = None
    """Scores are divided by the length to this power. By default the model's."""
    coverage_penalty: float | None = None
    """The weight of the penalty for unattended source tokens. By default the model's."""
    batch_size: int = 64
    """Sentences translated together."""
    n_best: int = 1
    """Give this many translations of each line, as rows of line number, score and text."""
    json: tyro.conf.FlagCreatePairsOff[bool] = False
    """Give a JSON object for each line, with its translations and their scores."""
    engine: Engine = "auto"
    """What runs the model; auto is torch."""
    device: str = "auto"
    """auto (CUDA if there is one, else the CPU), cpu, cuda, cuda:N or mps."""


def read_input(arguments: Arguments) -> list[str] | None:
    """All the lines, or None if someone will type them one by one."""
    source, output = arguments.input, arguments.output
    require(not (arguments.text and source), "Give sentences or --input, not both.")
    if output:  # checked now, so that no translating is wasted
        require(output.parent.is_dir(), f"--output: there is no folder {output.parent}; make it.")
    if source:
        in_place = output and output.exists() and output.samefile(source)
        require(not in_place, f"--output would overwrite the input {source}; name another file.")
        return read_lines(source)
    if arguments.text:
        # Python hands over an argument's undecodable bytes as lone surrogates.
        is_text = not any("\ud800" <= char <= "\udfff" for char in "".join(arguments.text))
        require(
            is_text, "An argument is not valid text; set the terminal to UTF-8, or use --input."
        )
        return list(arguments.text)
    return None if sys.stdin.isatty() else decode_lines(sys.stdin.buffer.read(), "Standard input")


def format_result(
    arguments: Arguments, number: int, source: str, found: Sequence[inference.Translation]
) -> str:
    if arguments.json:
        translations = [translation._asdict() for translation in found]
        return json.dumps({"source": source, "translations": translations}, ensure_ascii=False)
    if arguments.n_best > 1:
        return "\n".join(f"{number}\t{score:.4f}\t{text}" for text, score in found)
    return found[0].text


def translate_typed(
    translator: inference.Translator, n_best: int
) -> Iterator[tuple[str, list[inference.Translation]]]:
    log.info("Type a sentence and press Enter. Ctrl-D ends (on Windows, Ctrl-Z and Enter).")
    for typed in sys.stdin.buffer:
        lines = decode_lines(typed, "Standard input")
        yield from zip(lines, translator.translate_n_best(lines, n_best), strict=True)


def translate(arguments: Arguments) -> None:
    lines = read_input(arguments)
    folder = inference.find_model(arguments.model)
    translator = inference.Translator(
        folder,
        device=arguments.device,
        engine=arguments.engine,
        beam_size=arguments.beam_size,
        length_penalty=arguments.length_penalty,
        coverage_penalty=arguments.coverage_penalty,
        batch_size=arguments.batch_size,
    )
    log.info(f"Translating {translator.text.src_lang} to {translator.text.tgt_lang} with {folder}")
    if lines is None:
        results = translate_typed(translator, arguments.n_best)
    else:
        results = zip(lines, translator.translate_n_best(lines, arguments.n_best), strict=True)
    path = arguments.output  # opened only now, so that a refused input leaves it as it was
    with path.open("w", encoding="utf-8") if path else nullcontext(sys.stdout) as output:
        for number, (source, found) in enumerate(results, 1):
            print(format_result(arguments, number, source, found), file=output, flush=True)


def main() -> None:
    set_up_console()
    with plain_errors():
        translate(tyro.cli(Arguments))


if __name__ == "__main__":
    main()
