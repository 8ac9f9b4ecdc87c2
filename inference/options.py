"""translate.py's flags, and the mistakes in them that need no model to be seen."""

import glob
import sys
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Literal

from config import (
    Engine,
    EnginePrecision,
    SamplingConfig,
    SearchConfig,
    Section,
    flag,
    option,
    require,
    switch,
)
from data.formats import CORPORA, format_of
from data.text import check_encoding
from inference.documents.formats import choose_format
from inference.folder import find_model, read_model
from inference.request import check_n_best
from utils.plots import PICTURES
from utils.run_folder import RunFolder
from utils.streams import check_output, is_same_file

MODEL_SUFFIXES = (".json", ".safetensors", ".model")
LINE_BY_LINE = (
    "raw",
    "n_best",
    "json",
    "token_probabilities",
    "alignments",
    "plot_attention",
    "score",
)


@dataclass(frozen=True)
class Arguments(Section):
    """Translate text or a document from the arguments, a file or standard input."""

    text: tuple[str, ...] = option((), name="text", nargs="*", metavar="TEXT")
    """The lines to translate, each in its own quotes."""
    input: Path | None = None
    """A text file or a document, gzipped or not."""
    format: Literal["auto", "text", "html", "markdown", "po", "xliff", "srt"] = "auto"
    """A document is translated into the same format. auto goes by the name of --input."""
    encoding: str = "utf-8"
    """The encoding of standard input and of the files that are read. The output is UTF-8."""
    output: Path | None = None
    """The file to write, instead of standard output."""
    model: tuple[str, ...] = option((), nargs=1, metavar="MODEL")
    """A run's or a model's folder, pretrained, or hf:OWNER/NAME. By default the newest run, else
    pretrained. Several make an ensemble."""
    src_lang: str | None = None
    """The language to translate from, for a model of several. By default its first."""
    tgt_lang: str | None = None
    """The language to translate into."""
    raw: bool = switch()
    """Use the model alone, without the text handling for sentences, markup, numbers and names."""
    beam_size: int | None = None
    """Hypotheses kept for each sentence; 1 is greedy search. By default the model's."""
    length_penalty: float | None = None
    """Scores are divided by the length to this power. By default the model's."""
    coverage_penalty: float | None = None
    """The weight of the penalty for unattended source tokens. By default the model's."""
    batch_size: int | None = None
    """The most sentences in a batch. The default suits the engine and the device."""
    n_best: int = 1
    """Give this many translations of each line, as rows of line number, score and text."""
    glossary: Path | None = None
    """A TSV or CSV file of terms, each with the translation that it must get."""
    memory: Path | None = None
    """A corpus file of approved translations, which are used where the source matches exactly."""
    mbr: int | None = None
    """Minimum Bayes risk: make this many hypotheses, and take the one most like the others."""
    sample: bool = switch()
    """Draw translations at random. Each of the next three flags also turns this on."""
    temperature: float | None = None
    """The sampling temperature. A lower one favours the likelier tokens."""
    top_k: int | None = None
    """Sample from this many of the likeliest tokens."""
    top_p: float | None = None
    """Sample from the fewest tokens whose probabilities add up to this."""
    seed: int = 1
    """The same seed and input give the same samples."""
    json: bool = switch()
    """Give a JSON object for each line, with its translations and their scores."""
    token_probabilities: bool = switch()
    """Give JSON, with each token and its probability."""
    alignments: bool = switch()
    """Give JSON, with the source word that each word comes from."""
    plot_attention: Path | None = None
    """Draw the attention of up to 8 sentences into this .png, .svg or .pdf file."""
    score: Path | None = None
    """Instead of translating, score this file's lines as translations of the input's."""
    engine: Engine = "auto"
    """What runs the model. auto is ctranslate2 for a Transformer on a CPU, and torch otherwise."""
    precision: EnginePrecision = "auto"
    """int8 is faster, and for a CPU. auto takes it there, unless --engine torch is given."""
    shortlist: bool = switch()
    """Score only the tokens that a batch's sources can lead to. Faster; needs ctranslate2."""
    device: str = "auto"
    """auto (CUDA for a large job if there is one, else the CPU), cpu, cuda, cuda:N or mps."""
    export_ctranslate2: Path | None = None
    """Instead of translating, write the model to this folder, for stock CTranslate2."""

    @property
    def sampling(self) -> SamplingConfig | None:
        values = {setting.name: getattr(self, setting.name) for setting in fields(SamplingConfig)}
        values = {name: value for name, value in values.items() if value is not None}
        return SamplingConfig(**values) if self.sample or values.keys() - {"seed"} else None

    @cached_property
    def input_format(self) -> str:
        def langs() -> list[str]:
            offered = read_model(*self.model[:1]).text.offered(self.src_lang, self.tgt_lang)
            return [source for source, _ in offered] + ([self.src_lang] if self.src_lang else [])

        return choose_format(self.input, self.format, langs)

    def check(self) -> None:
        require(not (self.text and self.input), "Give sentences or --input, not both.")
        # Python hands over an argument's undecodable bytes as lone surrogates.
        is_text = not any("\ud800" <= char <= "\udfff" for char in "".join(self.text))
        require(
            is_text, "An argument is not valid text; set the terminal to UTF-8, or use --input."
        )
        check_encoding(self.encoding)
        check_n_best(self.n_best)
        SearchConfig(beam_size=1 if self.beam_size is None else self.beam_size)
        self.check_outputs()
        require(
            not self.plot_attention or self.plot_attention.suffix.lower() in PICTURES,
            f"--plot-attention takes a file name that ends in one of {', '.join(PICTURES)}.",
        )
        if self.score:
            require(not self.sampling and self.n_best == 1, "--score gives one score for a line.")
            for name in ("glossary", "memory", "mbr", "alignments", "plot_attention", "shortlist"):
                require(not getattr(self, name), f"--score searches nothing; drop {flag(name)}.")
            require(self.engine != "ctranslate2", "--score needs --engine torch.")
        if self.input_format != "text":
            for name in LINE_BY_LINE:
                require(
                    getattr(self, name) == getattr(Arguments, name),
                    f"{flag(name)} is for lines of text, and the input is read as "
                    f"{self.input_format}; drop {flag(name)}, or give --format text.",
                )

    def check_outputs(self) -> None:
        """Refuse an output that would replace an input, a model's file or the other output."""
        read = [self.score, self.glossary, self.input, *memory_files(self.memory)]
        if self.output or self.plot_attention:
            folders = map(find_model, self.model or [None])
            read += [file for folder in folders for file in model_files(folder)]
        check_output("--output", self.output, read)
        check_output("--plot-attention", self.plot_attention, read)
        output = self.output or sys.stdout
        for written in filter(None, (output, self.plot_attention)):
            require(
                self.text or not is_same_file(self.input or sys.stdin, written),
                "The output would overwrite the input; name another file.",
            )
        if self.plot_attention:
            is_one_name = self.output and self.output.resolve() == self.plot_attention.resolve()
            require(
                not (is_one_name or is_same_file(self.plot_attention, output)),
                "--plot-attention would overwrite the translations; name another file.",
            )


def memory_files(memory: Path | None) -> list[Path]:
    """List the files that --memory may stand for: a folder's, or one for each language."""
    if not memory:
        return []
    path = memory.expanduser()
    if path.is_dir():
        return list(path.iterdir())
    if format_of(path) in CORPORA:
        return [path]
    stem = Path(path.name.removesuffix(".gz")).stem if path.exists() else path.name
    return [path, *path.parent.glob(f"{glob.escape(stem)}.*")]


def model_files(folder: Path) -> list[Path]:
    """List a model's files, and the checkpoint of its run."""
    model_files = [file for file in folder.iterdir() if file.suffix in MODEL_SUFFIXES]
    return [*model_files, RunFolder(folder.parent).checkpoint]
