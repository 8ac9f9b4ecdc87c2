"""The corpora that have names."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import combinations
from os import PathLike
from pathlib import Path
from typing import Any

from config import CorpusConfig
from data.corpora import low_resource, multi30k
from data.corpora.corpus import Corpus
from data.corpora.downloads import PublishedFile
from data.corpora.sample import load_sample
from utils.errors import DolmetschError
from utils.languages import Direction, fitting_directions


@dataclass(frozen=True)
class NamedCorpus:
    directions: list[Direction]  # a run takes those that fit its flags, or else their reverses
    split_files: Callable[[str, Direction], list[PublishedFile]] | None = None  # source, target
    load: Callable[[CorpusConfig], Corpus] | None = None  # without it, it is cleaned like a user's
    other_directions: list[Direction] = field(default_factory=list)  # only if both flags are given
    test_sets: tuple[str, ...] = ()  # further splits
    texts: Mapping[str, PublishedFile] = field(default_factory=dict)  # without translations

    def directions_for(self, src_lang: str | None, tgt_lang: str | None) -> list[Direction]:
        """Its directions with these languages, in its own codes. None stands for any."""
        own = [*self.directions, *(self.other_directions if src_lang and tgt_lang else [])]
        reverses = [(target, source) for source, target in own]
        fitting = fitting_directions(dict.fromkeys(own), src_lang, tgt_lang)
        return fitting or fitting_directions(reverses, src_lang, tgt_lang)


NAMED_CORPORA = {
    "multi30k": NamedCorpus(
        [("de", "en")],
        multi30k.multi30k_split,
        lambda config: multi30k.load_multi30k(*own_codes(config), config.test_set),
        other_directions=list(combinations(("de", "en", "fr", "cs"), 2)),
        test_sets=tuple(name for name in multi30k.SPLITS if name not in ("train", "val")),
    ),
    "chren": NamedCorpus(
        [("chr", "en")],
        low_resource.chren_split,
        texts={name: low_resource.chren_file(name) for name in low_resource.CHREN_MONOLINGUAL},
    ),
    "americasnlp2021": NamedCorpus(
        [("es", lang) for lang in low_resource.AMERICAS_LANGUAGES], low_resource.americas_split
    ),
    "sample": NamedCorpus([("de", "en")], load=lambda config: load_sample(*own_codes(config))),
}
NAMED_TEXTS = {
    f"{name}/{text}": file
    for name, corpus in NAMED_CORPORA.items()
    for text, file in corpus.texts.items()
}


def own_codes(config: CorpusConfig) -> Direction:
    """A named corpus's own codes for the languages that are asked of it."""
    named = NAMED_CORPORA[config.data]
    if fitting := named.directions_for(*config.direction):
        return fitting[0]
    pairs = named.other_directions or named.directions
    raise DolmetschError(
        f"{config.data} has no {'-'.join(config.direction)}, but "
        f"{', '.join(map('-'.join, pairs))}, in either direction; "
        "set --src-lang and --tgt-lang."
    )


def published_files(config: CorpusConfig, split: str) -> list[PublishedFile]:
    """A named corpus's source file and target file of one split, if it has files."""
    files = NAMED_CORPORA[config.data].split_files
    return files(split, own_codes(config)) if files else []


def absolute(name: Any) -> Any:
    """A path made absolute. The name of a corpus, or of one's text, stays as it is."""
    if isinstance(name, str) and (name in NAMED_CORPORA or name in NAMED_TEXTS):
        return name
    return str(Path(name).expanduser().absolute()) if isinstance(name, str | PathLike) else name
