"""All of a model's text handling: a TextPipeline for each direction, and their files."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

from config import CorpusConfig
from data.masking.lexicon import Lexicon
from data.pipeline import TextPipeline
from data.tokenizers import Tokenizer, tokenizer_class
from data.vocab import Vocab
from utils.errors import DolmetschError
from utils.files import hash_json, read_json, write_json
from utils.languages import Code, Direction, describe_directions, fitting_directions

VOCAB_FILES = ("src_vocab.json", "tgt_vocab.json")


@dataclass(frozen=True)
class ModelText:
    """The directions share their vocabularies and settings. The first is the default."""

    pipelines: tuple[TextPipeline, ...]

    @property
    def default(self) -> TextPipeline:
        return self.pipelines[0]

    @property
    def src_vocab(self) -> Vocab:
        return self.default.src_vocab

    @property
    def tgt_vocab(self) -> Vocab:
        return self.default.tgt_vocab

    @property
    def directions(self) -> list[Direction]:
        return [pipeline.direction for pipeline in self.pipelines]

    def with_each(self, change: Callable[[TextPipeline], TextPipeline]) -> Self:
        """Return a copy in which each direction's pipeline is changed by this function."""
        return replace(self, pipelines=tuple(map(change, self.pipelines)))

    def offered(self, src_lang: Code = None, tgt_lang: Code = None) -> list[Direction]:
        """Return the directions that have these languages. None stands for any."""
        return fitting_directions(self.directions, src_lang, tgt_lang)

    def for_direction(self, src_lang: Code = None, tgt_lang: Code = None) -> TextPipeline:
        """The pipeline of the first direction that has these languages. None stands for any."""
        if fitting := fitting_directions(self.directions, src_lang, tgt_lang):
            return self.pipelines[self.directions.index(fitting[0])]
        raise DolmetschError(
            f"The model translates only {describe_directions(self.directions)}; set --src-lang "
            "and --tgt-lang to match, or choose another --model. --model pretrained translates "
            "between German and English, both ways."
        )

    def for_fine_tuning(self, direction: Direction) -> TextPipeline | None:
        """The pipeline with which this direction is learned, unless that takes a new vocabulary."""
        return self.for_direction(*direction) if direction in self.directions else None

    def tags_for(self, corpus: CorpusConfig) -> tuple[str, ...]:
        """The corpus's tag, and the target language's if there are many (Johnson et al., 2017)."""
        tags = [f"<{corpus.tag.strip('<>')}>"] if corpus.tag else []
        if len({tgt_lang for _, tgt_lang in self.directions}) > 1:
            tags.append(f"<2{corpus.tgt_lang}>")
        return tuple(dict.fromkeys(tags))

    def digest(self) -> str:
        """Hash what has been learned: the vocabularies, and each direction's tags and lexicon."""
        directions = [
            (p.direction, p.tags, p.capitalizes, p.length_ratio, asdict(p.lexicon))
            for p in self.pipelines
        ]
        return hash_json([self.src_vocab.itos, self.tgt_vocab.itos, directions])

    def save(self, folder: Path) -> dict[str, Any]:
        """Write the tokenizer, vocabularies and lexicons, and return the rest for a JSON file."""
        tokenizer = self.default.src_tokenizer
        tokenizer.save(folder)
        added_tokens = []
        if tokenizer.is_word_level:
            for name, vocab in zip(VOCAB_FILES, (self.src_vocab, self.tgt_vocab), strict=True):
                write_json(folder / name, vocab.itos)
        else:
            added_tokens = self.src_vocab.itos[len(tokenizer.pieces()) :]
        directions: list[dict[str, Any]] = []
        for pipeline in self.pipelines:
            name = f"lexicon.{'-'.join(pipeline.direction)}.json" if directions else "lexicon.json"
            write_json(folder / name, asdict(pipeline.lexicon), compact=True)
            stored = ("src_lang", "tgt_lang", "tags", "capitalizes", "length_ratio")
            directions.append({key: getattr(pipeline, key) for key in stored} | {"lexicon": name})
        settings = self.default.settings() | tokenizer.options()
        return {"directions": directions, "tokenizer": settings, "added_tokens": added_tokens}

    def reopen(self, folder: Path, stored: Mapping[str, Any]) -> "ModelText":
        """Open what one with these tokenizers has saved."""
        return load_text(folder, stored)


def load_text(
    folder: Path, stored: Mapping[str, Any], read_lexicon: Callable[[Path], Any] = read_json
) -> ModelText:
    """Open what `ModelText.save` wrote, given what it returned."""
    settings = stored["tokenizer"]
    tokenizer = tokenizer_class(settings["tokens"]).load(folder, stored)
    if tokenizer.is_word_level:
        vocabs = [Vocab.from_tokens(read_json(folder / name)) for name in VOCAB_FILES]
    else:
        vocabs = [Vocab.from_tokens([*tokenizer.pieces(), *stored["added_tokens"]])] * 2
    pipelines = []
    for entry in stored["directions"]:
        direction = entry["src_lang"], entry["tgt_lang"]
        pipeline = new_pipeline(direction, tokenizer, vocabs, settings)
        lexicon = Lexicon(**read_lexicon(folder / entry["lexicon"]))
        learned = entry | {"lexicon": lexicon, "tags": tuple(entry["tags"])}
        pipelines.append(replace(pipeline, **learned))
    return ModelText(tuple(pipelines))


def new_pipeline(
    direction: Direction, tokenizer: Tokenizer, vocabs: Sequence[Vocab], settings: dict[str, Any]
) -> TextPipeline:
    """Return a direction's pipeline for these TEXT_SETTINGS."""
    src_lang, tgt_lang = direction
    src_vocab, tgt_vocab = vocabs
    return TextPipeline(
        src_lang,
        tgt_lang,
        src_tokenizer=tokenizer.for_language(src_lang),
        tgt_tokenizer=tokenizer.for_language(tgt_lang),
        src_vocab=src_vocab,
        tgt_vocab=tgt_vocab,
        src_inverse=settings["src_inverse"],
        src_eos=settings["src_eos"],
        src_fold_case=settings["src_fold_case"],
    )
