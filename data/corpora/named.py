"""The corpora that have names. published.tsv lists their files, with addresses and checksums."""

from dataclasses import dataclass, field
from itertools import combinations
from os import PathLike
from pathlib import Path
from typing import Any

from config import HUB_PREFIX
from data.corpora.corpus import Corpus, Split
from data.corpora.downloads import PublishedFile, naming_the_copy, published
from utils.errors import DolmetschError
from utils.languages import Direction, fitting_directions

AMERICAS = ("aym", "bzd", "cni", "gn", "hch", "nah", "oto", "shp", "tar")
MULTI30K_TESTS = {
    "test2016": "test_2016_flickr",
    "test2017": "test_2017_flickr",
    "mscoco2017": "test_2017_mscoco",
    "test2018": "test_2018_flickr",
}
MULTI30K_LINES = (29_000, 1014, 1000, 461, 1071)  # in its splits


@dataclass(frozen=True)
class NamedCorpus:
    directions: list[Direction]  # a run takes those that fit its flags, or else their reverses
    path: str = ""  # of a file in published.tsv; a corpus without one is generated
    stems: dict[str, str] = field(default_factory=lambda: {"val": "dev"})  # unless a split's name
    is_cleaned: bool = True  # like a user's
    other_directions: list[Direction] = field(default_factory=list)  # only if both flags are given
    test_sets: tuple[str, ...] = ()  # further splits

    def directions_for(self, src_lang: str | None, tgt_lang: str | None) -> list[Direction]:
        """Its directions with these languages, in its own codes. None stands for any."""
        offered = [*self.directions, *(self.other_directions if src_lang and tgt_lang else [])]
        fitting = fitting_directions(dict.fromkeys(offered), src_lang, tgt_lang)
        return fitting or fitting_directions([(t, s) for s, t in offered], src_lang, tgt_lang)


NAMED_CORPORA = {
    "multi30k": NamedCorpus(  # Elliott et al., 2016
        [("de", "en")],
        "multi30k/{stem}.{lang}.gz",
        MULTI30K_TESTS,
        is_cleaned=False,
        other_directions=list(combinations(("de", "en", "fr", "cs"), 2)),
        test_sets=tuple(MULTI30K_TESTS),
    ),
    "chren": NamedCorpus([("chr", "en")], "chren/{stem}.{lang}"),  # Zhang, Frey and Bansal, 2020
    "americasnlp2021": NamedCorpus(  # Mager et al., 2021
        [("es", lang) for lang in AMERICAS], "americasnlp2021/{pair}/{stem}.{lang}"
    ),
    "sample": NamedCorpus([("de", "en")], is_cleaned=False),
}
NAMED_TEXTS = ("chren/mono.chr", "chren/mono.en")  # without translations


def own_codes(name: str, direction: Direction) -> Direction:
    """A named corpus's own codes for the languages that are asked of it."""
    named = NAMED_CORPORA[name]
    if fitting := named.directions_for(*direction):
        return fitting[0]
    offered = ", ".join(map("-".join, named.other_directions or named.directions))
    cause = f"{name} has no {'-'.join(direction)}, only {offered}, in either direction"
    raise DolmetschError(f"{cause}; set --src-lang and --tgt-lang.")


def published_files(name: str, direction: Direction, split: str) -> list[PublishedFile]:
    """A named corpus's source file and target file of one split, if it has files."""
    named, langs = NAMED_CORPORA[name], own_codes(name, direction)
    pair = "-".join(langs if langs in named.directions else langs[::-1])
    stem, files = named.stems.get(split, split), []
    for lang in langs if named.path else ():
        if not (file := published().get(named.path.format(pair=pair, stem=stem, lang=lang))):
            raise DolmetschError(f"{name} has no {lang!r} in {split}; choose another --test-set.")
        files.append(file)
    return files


def load_multi30k(src_lang: str = "de", tgt_lang: str = "en", test_set: str = "test2016") -> Corpus:
    """Load Multi30k, task 1, as it stands."""

    def read(files: list[PublishedFile]) -> Split:
        paths = [file.fetch() for file in files]
        with naming_the_copy(files):
            split = Split.read(*paths)
        if len(split) not in MULTI30K_LINES and paths[0].suffix != ".gz":
            files[0].warn_of(paths[0])  # an unpacked copy has no checksum to go by
        return split

    langs, splits = (src_lang, tgt_lang), ("train", "val", test_set)
    train, val, test = map(read, [published_files("multi30k", langs, split) for split in splits])
    return Corpus(train, val, test)


def is_name(data: str) -> bool:
    """Whether a value of --data names a published corpus or text. Any other is a path."""
    return data in NAMED_CORPORA or data in NAMED_TEXTS or data.startswith(HUB_PREFIX)


def public_name(data: str) -> str:
    """Describe a corpus for a model that may be shared, without a local path."""
    return data if is_name(data) else "a corpus of its own"


def absolute(name: Any) -> Any:
    """A path made absolute. The name of a corpus, or of one's text, stays as it is."""
    if isinstance(name, str) and is_name(name):
        return name
    return str(Path(name).expanduser().absolute()) if isinstance(name, str | PathLike) else name
