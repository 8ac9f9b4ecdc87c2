"""Training pairs that another model makes, once, into the cache.

Distillation (Kim and Rush, 2016) adds a teacher's translations of the training sources.
Back-translation (Sennrich et al., 2016) makes sources for text in the target language, and marks
them with a tag (Caswell et al., 2019).
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from tqdm import tqdm

from config import Config, CorpusConfig, SamplingConfig, require
from data.corpora.checking import languages_of
from data.corpora.cleaning import reason_to_drop
from data.corpora.corpus import NO_PAIRS, Corpus, Lines, Pair, Split, write_pairs
from data.corpora.downloads import published
from data.corpora.mixing import Part, by_direction, without_held_out
from data.corpora.named import NAMED_TEXTS
from data.text import normalize, stream_lines
from inference import Translator, find_model
from inference.folder import SHORTLIST_FILE, read_model
from inference.trained import PROBE_FILE
from utils.cache import MANIFEST, cached_folder
from utils.console import log
from utils.files import cache_dir, hash_lines, read_json, sha256, write_json
from utils.languages import Direction, english_name, same_language
from utils.source_code import model_code_key

VERSION = 1  # raise it when a change to the code changes which pairs are made
NOT_IN_KEY = (SHORTLIST_FILE, PROBE_FILE)  # a model's files that do not change its translations
BLOCK_LINES = 2000
BACK_TAG = "back-translated"


def synthetic_parts(config: Config, real: Sequence[Part]) -> list[Part]:
    """The parts that --teacher and --back-translate add to the real ones."""
    made = distilled(config, real) if config.transfer.teacher else []
    return made + [back_translated(name, config, real) for name in config.transfer.back_translate]


def distilled(config: Config, real: Sequence[Part]) -> list[Part]:
    """Return a part for each real one whose direction the teacher has."""
    teacher = str(config.transfer.teacher)
    text = read_model(teacher).text
    made = []
    for part in real:
        if not text.offered(*part.direction):
            continue
        corpus = translated(teacher, part.corpus.train.sources, part.config, config)
        name = f"{teacher} on {part.config.data}"
        settings = replace(part.config, data=name, weight=part.config.weight or 1.0)
        made.append(replace(part, config=settings, corpus=corpus, is_synthetic=True))
    cause = f"--teacher {teacher} does not translate {' to '.join(real[0].direction)}"
    require(made, f"{cause}; choose a teacher of that direction.")
    return made


def back_translated(name: str, config: Config, real: Sequence[Part]) -> Part:
    transfer = config.transfer
    model = str(config.transfer.back_model)
    path = Path(name)
    encoding = config.settings().get("encoding", "utf-8")
    if name in NAMED_TEXTS:
        path = published()[name].fetch()
        encoding = "utf-8"
    src_lang, tgt_lang = direction_of(path, model, real)
    reverse = replace(config.data.corpora[0], src_lang=tgt_lang, tgt_lang=src_lang)

    def read() -> Iterator[str]:
        lines = map(normalize, stream_lines(path, encoding))
        return (line for line in lines if 0 < len(line) <= reverse.max_characters)

    lines = Lines(read, sum(1 for _ in read()))
    require(lines, f"{path} has no line to back-translate; it must have a sentence on each line.")
    if left_out := sum(1 for line in stream_lines(path, encoding) if line.strip()) - len(lines):
        log.info(f"{path}: {left_out:,} lines are over --max-characters, and are left out.")
    if reverse.realign:
        # Guesses are compared with those at the corpus, so the identifier need not know a language.
        sources, targets = map(languages_of, by_direction(real, "train")[src_lang, tgt_lang].sides)
        guesses = languages_of(lines)
        require(
            guesses.isdisjoint(sources - targets) or guesses & targets,
            f"{path} seems to be in {english_name(src_lang)}, the source language. "
            f"--back-translate takes text in {english_name(tgt_lang)}, the target language.",
        )
    sampling = SamplingConfig() if transfer.back_search == "sample" else None
    corpus = translated(model, lines, reverse, config, sampling)
    tag = BACK_TAG if transfer.back_tag else None
    corpus_config = replace(reverse, data=f"{model} on {name}", weight=1.0, tag=tag)
    return without_held_out(Part(corpus_config, corpus, is_synthetic=True).reversed(), real)


def direction_of(path: Path, model: str, real: Sequence[Part]) -> Direction:
    """The run's direction whose target the file is in. Of several, the file's name must say."""
    text = read_model(model).text
    fitting = [part.direction for part in real if text.offered(*part.direction[::-1])]
    cause = f"--back-model {model} does not translate {' to '.join(real[0].direction[::-1])}"
    require(fitting, f"{cause}, as back-translation needs; choose a model that does.")
    codes = [suffix[1:] for suffix in path.suffixes]
    named = [p.direction for p in real if any(same_language(c, p.direction[1]) for c in codes)]
    chosen = [direction for direction in named or fitting if direction in fitting]
    require(
        len({tgt_lang for _, tgt_lang in chosen}) == 1,
        f"{path} must be in a language that both the run writes and --back-model reads; "
        f"say which by its name, as in text.{fitting[0][1]}.",
    )
    return chosen[0]


def translated(
    model: str,
    sources: Collection[str],
    config: CorpusConfig,
    run_config: Config,
    sampling: SamplingConfig | None = None,
) -> Corpus:
    """The sources with their translations, less those that cleaning drops."""
    with_edits = run_config.transfer.with_edits
    paths = sorted(find_model(model).iterdir())
    files = [path for path in paths if path.is_file() and path.name not in NOT_IN_KEY]
    settings = config.src_lang, config.tgt_lang, config.max_characters, config.max_ratio
    key = [VERSION, list(map(sha256, files)), hash_lines(sources), settings, bool(sampling)]
    if with_edits:
        key.append(model_code_key())

    def pairs() -> Iterator[Pair]:
        translator = Translator(
            model,
            device=run_config.training.device,
            sampling=sampling,
            src_lang=config.src_lang,
            tgt_lang=config.tgt_lang,
            with_edits=with_edits,
        )
        log.info(f"Making {len(sources):,} pairs: {translator.describe()}")
        lines = iter(tqdm(sources, unit=" lines", delay=1, leave=False))
        while block := list(map(normalize, islice(lines, BLOCK_LINES))):
            made = zip(block, map(normalize, translator.translate(block)), strict=True)
            yield from (pair for pair in made if not reason_to_drop(*pair, config))

    def build(folder: Path) -> None:  # a resumed run checks these files' names and contents
        write_json(folder / "count.json", write_pairs(pairs(), folder / "src", folder / "tgt"))

    folder = cached_folder(cache_dir() / "corpora", key, build)
    count = read_json(folder / "count.json")
    log.info(f"{count:,} of {model}'s {len(sources):,} translations pass cleaning; see {folder}.")
    train = Split.cached(folder / "src", folder / "tgt", count)
    return Corpus(train, NO_PAIRS, NO_PAIRS, checksum=sha256(folder / MANIFEST))
