"""Translate with a trained model. `python translate.py --help` lists the options."""

from __future__ import annotations

import io
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count, islice
from pathlib import Path
from typing import cast

from tqdm import tqdm

import inference  # loads torch only when a part of it is used, so --help answers at once
from config import SettingError, require
from data.compression import open_bytes
from data.text import line_blocks, read_lines, stream_lines
from inference.documents.formats import open_document, read_document
from inference.inspection import Step
from inference.options import Arguments
from inference.output import Doubts, Found, as_json, as_rows, score_as_json, translation_of
from utils.console import log
from utils.errors import out_of_memory, plain_errors
from utils.files import open_output
from utils.flags import parse_arguments
from utils.plots import MOST_MAPS, plot_attention
from utils.process import set_up_command

BLOCK = 2000  # pairs, or segments of a document, that are handled at a time

Blocks = Iterable[list[str]]


def count_lines(arguments: Arguments) -> int | None:
    """Count the input's lines, if it can be read twice. That also finds a file's faults early."""
    path = arguments.input
    if path and not (path.is_fifo() or path.is_char_device()):
        return sum(1 for _ in stream_lines(path, arguments.encoding))
    return len(arguments.text) or None


@contextmanager
def open_input(arguments: Arguments) -> Iterator[tuple[io.BufferedIOBase, str]]:
    """Open --input, or else standard input, and give its name."""
    if arguments.input:
        with open_bytes(arguments.input) as stream:
            yield stream, str(arguments.input)
    else:
        if sys.stdin.isatty():
            log.info("Type a line and press Enter. Ctrl-D ends (on Windows, Ctrl-Z and Enter).")
        yield cast(io.BufferedIOBase, sys.stdin.buffer), "Standard input"


def read_input(arguments: Arguments) -> Iterator[list[str]]:
    """Yield as many lines at a time as have arrived, so that none waits for the next."""
    if arguments.text:
        yield list(arguments.text)
    else:
        with open_input(arguments) as (stream, name):
            yield from line_blocks(stream, name, arguments.encoding)


def open_translator(arguments: Arguments) -> inference.Translator:
    options = arguments.translator_options()
    if arguments.score:
        options["engine"] = "torch"
    translator = inference.Translator(arguments.model, **options)
    if (arguments.plot_attention or arguments.alignments) and not translator.attends:
        raise SettingError("The model has no attention for --plot-attention or --alignments.")
    direction = translator.text.direction
    files = (arguments.glossary, translator.glossaries), (arguments.memory, translator.memories)
    for path, fitted in files:
        if path and direction not in fitted:
            langs = " to ".join(direction)
            raise SettingError(f"{path} has nothing from {langs}; set --src-lang and --tgt-lang.")
    log.info(f"Translating {translator.describe()}")
    return translator


def translations(translator: inference.Translator, arguments: Arguments, doubts: Doubts) -> Blocks:
    details = arguments.token_probabilities, arguments.alignments
    wants_details = any(details) or arguments.json or arguments.plot_attention
    if arguments.raw and arguments.n_best == 1 and not wants_details:
        yield from map(translator.translate, read_input(arguments))
        if translator.cut_short:
            log.warning(f"The length limit ended {translator.cut_short:,} translations.")
        return
    numbers, maps = count(1), list[Step]()
    for lines in read_input(arguments):
        results: Sequence[Found]
        if any(details) or (arguments.plot_attention and len(maps) <= MOST_MAPS):
            results = inspected = translator.inspect(lines, arguments.n_best)
            maps = [*maps, *(s for best, *_ in inspected for s in best.sentences)][: MOST_MAPS + 1]
        else:
            results = translator.translate_n_best(lines, arguments.n_best)
        for best, *_ in results:
            doubts.add(translation_of(best))
        if arguments.json or any(details):
            yield [as_json(lines[at], results[at], *details) for at in range(len(lines))]
        elif arguments.n_best > 1:
            yield [as_rows(next(numbers), n_best) for n_best in results]
        else:
            yield [n_best[0].text for n_best in results]
    if arguments.plot_attention:
        drawn = [(step.source_tokens, step.tokens, step.attention or []) for step in maps]
        plot_attention(drawn, arguments.plot_attention)


def scores(translator: inference.Translator, arguments: Arguments, path: Path) -> Blocks:
    """Yield the scores of the input's lines paired with the file's."""
    from data.corpora.corpus import unequal_files  # it loads numpy

    # Both sides are read first, so that unequal ones get no scores.
    sources = [line for lines in read_input(arguments) for line in lines]
    targets = read_lines(path, arguments.encoding)
    if len(sources) != len(targets):
        raise unequal_files(arguments.input or "The input", len(sources), path, len(targets))
    pairs = zip(sources, targets, strict=True)
    while block := list(islice(pairs, BLOCK)):
        scores = translator.score(*zip(*block, strict=True))
        if arguments.json or arguments.token_probabilities:
            yield [score_as_json(*pair, score) for pair, score in zip(block, scores, strict=True)]
        else:
            yield [f"{score.score:.4f}" for score in scores]


def translate_document(arguments: Arguments) -> None:
    content = "".join(f"{line}\n" for line in arguments.text)
    if not arguments.text:
        with open_input(arguments) as (stream, name):
            content = read_document(stream, name, arguments.encoding)
    translator = open_translator(arguments)
    document = open_document(content, arguments.input_format, *translator.text.direction)
    translations, doubts = list[inference.Translation](), Doubts()
    with tqdm(total=len(document.requests), unit=" segments", delay=1, disable=None) as bar:
        for start in range(0, len(document.requests), BLOCK):
            block = document.requests[start : start + BLOCK]
            translations += [best for (best,) in translator.translate_n_best(block, 1)]
            bar.update(len(block))
    for request, translation in zip(document.requests, translations, strict=True):
        doubts.add(translation, request)
    rendered = document.render(translations).encode()
    with open_output(arguments.output) as output:
        output.write(rendered)
        output.flush()
    if doubts.count:
        log.warning(doubts.summary("segments"))


def translate_lines(arguments: Arguments) -> None:
    total = count_lines(arguments)
    translator = open_translator(arguments)
    doubts = Doubts()
    blocks = translations(translator, arguments, doubts)
    if arguments.score:
        blocks = scores(translator, arguments, arguments.score)
    # A bar would tear the lines that someone types, or reads as they come.
    is_typed = not (arguments.input or arguments.text) and sys.stdin.isatty()
    is_watched = is_typed or (not arguments.output and sys.stdout.isatty())
    bar = tqdm(
        total=total, unit=" lines", delay=1, disable=is_watched or None
    )  # None: not in a log
    with open_output(arguments.output) as output, bar:
        for results in blocks:
            output.write("".join(f"{result}\n" for result in results).encode())
            output.flush()
            bar.update(len(results))
    if doubts.count:
        log.warning(f"{doubts.summary('lines')} --json gives the reasons.")


def export(arguments: Arguments, out: Path) -> None:
    has_text = arguments.text or arguments.input or arguments.output
    require(not has_text, "--export-ctranslate2 translates nothing; give the text in another call.")
    require(len(arguments.model) < 2, "CTranslate2 runs no ensemble; export one --model.")
    folder = inference.find_model(*arguments.model)
    inference.export_ctranslate2(folder, out, with_edits=arguments.with_edits)
    log.info(f"Exported {folder} to {out}")


def main() -> None:
    set_up_command()
    with plain_errors(), out_of_memory("Lower --batch-size or --beam-size."):
        arguments = parse_arguments(Arguments)
        if arguments.export_ctranslate2:
            return export(arguments, arguments.export_ctranslate2)
        arguments.check()
        if arguments.input_format != "text":
            return translate_document(arguments)
        translate_lines(arguments)


if __name__ == "__main__":
    main()
