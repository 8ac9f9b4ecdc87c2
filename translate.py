"""Translate with a trained model. `python translate.py --help` lists the options."""

from __future__ import annotations

import gc
import io
import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import cast

import tyro
from tqdm import tqdm

import inference  # loads torch only when a part of it is used, so --help answers at once
from config import Engine, EnginePrecision, SearchConfig, check_encoding, check_n_best, require
from data.text import line_blocks, open_bytes, stream_lines
from utils.console import log, set_up_console
from utils.errors import out_of_memory, plain_errors
from utils.streams import is_same_file, open_output


@dataclass(frozen=True)
class Arguments:
    """Translate text from the arguments, a file or standard input, a line for a line."""

    text: tyro.conf.Positional[tuple[str, ...]] = ()
    """Lines, each in its own quotes."""
    input: Path | None = None
    """A text file, gzipped or not."""
    encoding: str = "utf-8"
    """The encoding of --input or standard input. The output is always UTF-8."""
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
    """What runs the model. auto is ctranslate2 for a Transformer on a CPU, and torch otherwise."""
    precision: EnginePrecision = "auto"
    """auto is int8 with ctranslate2, and fp32 with torch. int8 is faster, and for a CPU."""
    shortlist: tyro.conf.FlagCreatePairsOff[bool] = False
    """Score only the tokens that a batch's sources can lead to. Faster; needs ctranslate2."""
    device: str = "auto"
    """auto (CUDA if there is one, else the CPU), cpu, cuda, cuda:N or mps."""
    export_ctranslate2: Path | None = None
    """Instead of translating, write the model to this folder, for stock CTranslate2."""


def check(arguments: Arguments) -> None:
    """Refuse what can be refused before a model is loaded."""
    require(not (arguments.text and arguments.input), "Give sentences or --input, not both.")
    # Python hands over an argument's undecodable bytes as lone surrogates.
    is_text = not any("\ud800" <= char <= "\udfff" for char in "".join(arguments.text))
    require(is_text, "An argument is not valid text; set the terminal to UTF-8, or use --input.")
    check_encoding(arguments.encoding)
    check_n_best(arguments.n_best)
    SearchConfig(beam_size=1 if arguments.beam_size is None else arguments.beam_size)
    if output := arguments.output:
        require(output.parent.is_dir(), f"--output: there is no folder {output.parent}; make it.")
    require(
        arguments.text or not is_same_file(arguments.input or sys.stdin, output or sys.stdout),
        "The output would overwrite the input; name another file.",
    )


def count_lines(arguments: Arguments) -> int | None:
    """Reading a file once beforehand also finds its faults before any work is done."""
    path = arguments.input
    if path and not (path.is_fifo() or path.is_char_device()):
        return sum(1 for _ in stream_lines(path, arguments.encoding))
    return len(arguments.text) or None


def read_input(arguments: Arguments) -> Iterator[list[str]]:
    """As many lines at a time as have arrived, so that none waits for the next."""
    if arguments.text:
        yield list(arguments.text)
    elif arguments.input:
        with open_bytes(arguments.input) as stream:
            yield from line_blocks(stream, str(arguments.input), arguments.encoding)
    else:
        if sys.stdin.isatty():
            log.info("Type a line and press Enter. Ctrl-D ends (on Windows, Ctrl-Z and Enter).")
        stdin = cast(io.BufferedIOBase, sys.stdin.buffer)
        yield from line_blocks(stdin, "Standard input", arguments.encoding)


def format_result(
    arguments: Arguments, number: int, source: str, found: Sequence[inference.Translation]
) -> str:
    if arguments.json:
        translations = [translation._asdict() for translation in found]
        return json.dumps({"source": source, "translations": translations}, ensure_ascii=False)
    if arguments.n_best > 1:
        return "\n".join(f"{number}\t{score:.4f}\t{text}" for text, score in found)
    return found[0].text


def translate(arguments: Arguments) -> None:
    check(arguments)
    total = count_lines(arguments)
    folder = inference.find_model(arguments.model)
    translator = inference.Translator(
        folder,
        device=arguments.device,
        engine=arguments.engine,
        beam_size=arguments.beam_size,
        length_penalty=arguments.length_penalty,
        coverage_penalty=arguments.coverage_penalty,
        batch_size=arguments.batch_size,
        precision=arguments.precision,
        shortlist=arguments.shortlist,
    )
    text, engine = translator.text, translator.engine.name
    log.info(f"Translating {text.src_lang} to {text.tgt_lang}, on {engine}, with {folder}")
    # A bar would tear the lines that someone types, or reads as they come.
    is_typed = not (arguments.input or arguments.text) and sys.stdin.isatty()
    is_watched = is_typed or (not arguments.output and sys.stdout.isatty())
    numbers = count(1)
    with (
        open_output(arguments.output) as output,
        tqdm(total=total, unit=" lines", delay=1, disable=is_watched) as bar,
    ):
        for lines in read_input(arguments):
            results = translator.translate_n_best(lines, arguments.n_best)
            for source, found in zip(lines, results, strict=True):
                output.write(f"{format_result(arguments, next(numbers), source, found)}\n".encode())
            output.flush()
            bar.update(len(lines))
    if translator.cut_short:
        log.warning(
            f"The length limit ended the translation of {translator.cut_short:,} sentences, "
            "which may be incomplete."
        )


def export(arguments: Arguments, out: Path) -> None:
    has_text = arguments.text or arguments.input or arguments.output
    require(not has_text, "--export-ctranslate2 translates nothing; give the text in another call.")
    folder = inference.find_model(arguments.model)
    inference.export_ctranslate2(folder, out)
    log.info(f"Exported {folder} to {out}")


def main() -> None:
    set_up_console()
    gc.set_threshold(50_000)  # by default it would walk all of torch and spaCy again and again
    with plain_errors(), out_of_memory("Lower --batch-size or --beam-size."):
        arguments = tyro.cli(Arguments)
        if arguments.export_ctranslate2:
            return export(arguments, arguments.export_ctranslate2)
        translate(arguments)


if __name__ == "__main__":
    main()
