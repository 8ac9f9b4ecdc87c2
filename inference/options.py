"""translate.py's flags, and the mistakes in them that need no model to be seen."""

import glob
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from config import (
    Engine,
    EnginePrecision,
    SamplingConfig,
    SearchConfig,
    Section,
    SettingError,
    flag,
    option,
    require,
    switch,
    without_none,
)
from data.compression import unpacked_name
from data.formats import CORPORA, format_of
from data.text import check_encoding
from inference.documents.formats import choose_format
from inference.folder import MODEL_SUFFIXES, find_model, read_model
from inference.request import check_n_best
from utils.files import check_output, is_same_file
from utils.plots import picture_format
from utils.run_folder import RunFolder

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
class TranslatorFlags(Section):
    """The flags that translate.py and serve.py share."""

    model: tuple[str, ...] = ()  # each command describes it; it is here to come first in --help
    src_lang: str | None = None
    """The language to translate from, for a model that has several. The default is its first."""
    tgt_lang: str | None = None
    """The language to translate into."""
    beam_size: int | None = None
    """The hypotheses kept for each sentence; 1 is greedy search. The default is the model's."""
    glossary: Path | None = None
    """A TSV or CSV file of terms, each with the translation that it must get."""
    memory: Path | None = None
    """A corpus file of approved translations, which are used where the source matches exactly."""
    encoding: str = "utf-8"
    """The encoding of the text that is read. The output is UTF-8."""
    engine: Engine = "auto"
    """What runs the model. auto is ctranslate2 for a Transformer on a CPU, and torch otherwise."""
    precision: EnginePrecision = "auto"
    """int8 is faster, and needs a CPU. auto uses it there, unless --engine torch is given."""
    device: str = "auto"
    """auto (CUDA for a large job if there is one, else the CPU), cpu, cuda, cuda:N or mps."""
    with_edits: bool = switch()
    """Run a model even if your edits of the code have changed its output since it was trained."""

    def translator_options(self) -> dict[str, Any]:
        """Return the Translator's arguments. The model, glossary and memory are not among them."""
        names = "src_lang", "tgt_lang", "beam_size", "engine", "precision", "device", "with_edits"
        return {name: getattr(self, name) for name in names}


@dataclass(frozen=True)
class Arguments(TranslatorFlags):
    """Translate text or a document from the arguments, a file or standard input."""

    text: tuple[str, ...] = option((), name="text", nargs="*", metavar="TEXT")
    """The lines to translate, each in its own quotes."""
    input: Path | None = None
    """A text file or a document, compressed or not."""
    format: Literal["auto", "text", "html", "markdown", "po", "xliff", "srt"] = "auto"
    """A document is translated into the same format. auto uses the suffix of --input."""
    output: Path | None = None
    """The file to write, instead of standard output."""
    model: tuple[str, ...] = option((), nargs=1, metavar="MODEL")
    """A run's or a model's folder, pretrained, or hf:OWNER/NAME. By default the newest run, else
    pretrained. Several make an ensemble."""
    raw: bool = switch()
    """Use the model alone, without the text handling for sentences, markup, numbers and names."""
    length_penalty: float | None = None
    """Scores are divided by the length to this power. By default the model's."""
    coverage_penalty: float | None = None
    """The weight of the penalty for unattended source tokens. By default the model's."""
    batch_size: int | None = None
    """The most sentences in a batch. The default suits the engine and the device."""
    n_best: int = 1
    """Give this many translations of each line, as rows of line number, score and text."""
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
    shortlist: bool = switch()
    """Score only the tokens that a batch's sources can lead to. Faster; needs ctranslate2."""
    export_ctranslate2: Path | None = None
    """Instead of translating, write the model to this folder, for stock CTranslate2."""

    @property
    def sampling(self) -> SamplingConfig | None:
        values = without_none(**{name: getattr(self, name) for name in vars(SamplingConfig())})
        return SamplingConfig(**values) if self.sample or values.keys() - {"seed"} else None

    def translator_options(self) -> dict[str, Any]:
        """Return all of the Translator's arguments except the model."""
        search = "length_penalty", "coverage_penalty", "batch_size", "shortlist", "sampling", "mbr"
        options = {name: getattr(self, name) for name in (*search, "raw", "glossary", "memory")}
        return super().translator_options() | options | {"glossary_encoding": self.encoding}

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
        require(is_text, "An argument is not valid text; set the terminal to UTF-8 or use --input.")
        check_encoding(self.encoding)
        check_n_best(self.n_best)
        SearchConfig(beam_size=1 if self.beam_size is None else self.beam_size)
        self.check_outputs()
        if self.plot_attention:
            picture_format("--plot-attention", self.plot_attention)
        if self.score:
            require(not self.sampling and self.n_best == 1, "--score gives one score for a line.")
            for name in ("glossary", "memory", "mbr", "alignments", "plot_attention", "shortlist"):
                require(not getattr(self, name), f"--score searches nothing; drop {flag(name)}.")
            require(self.engine != "ctranslate2", "--score needs --engine torch.")
        if (kind := self.input_format) != "text":
            for name in LINE_BY_LINE:
                if getattr(self, name) != getattr(Arguments, name):
                    cause = f"{flag(name)} is for lines of text, and the input is read as {kind}"
                    raise SettingError(f"{cause}; drop {flag(name)}, or give --format text.")

    def check_outputs(self) -> None:
        """Refuse an output that would replace an input, a model's file or the other output."""
        read = [self.score, self.glossary, self.input, *memory_files(self.memory)]
        if self.output or self.plot_attention:
            for folder in map(find_model, self.model or [None]):
                read += [file for file in folder.iterdir() if file.suffix in MODEL_SUFFIXES]
                read.append(RunFolder(folder.parent).checkpoint)
        check_output("--output", self.output, read)
        check_output("--plot-attention", self.plot_attention, read)
        output = self.output or sys.stdout
        for written in filter(None, (output, self.plot_attention)):
            is_input = not self.text and is_same_file(self.input or sys.stdin, written)
            require(not is_input, "The output would overwrite the input; name another file.")
        if plot := self.plot_attention:
            is_output = self.output and self.output.resolve() == plot.resolve()
            cause = "--plot-attention would overwrite the translations"
            require(not (is_output or is_same_file(plot, output)), f"{cause}; name another file.")


def memory_files(memory: Path | None) -> list[Path]:
    """List the files that --memory may stand for: a folder's, or one for each language."""
    if not memory:
        return []
    path = memory.expanduser()
    if path.is_dir():
        return list(path.iterdir())
    if format_of(path) in CORPORA:
        return [path]
    stem = Path(unpacked_name(path)).stem if path.exists() else path.name
    return [path, *path.parent.glob(f"{glob.escape(stem)}.*")]
