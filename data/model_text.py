"""All of a model's text handling: a TextPipeline for each direction, and their files."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

from config import CorpusConfig
from data.masking.lexicon import Lexicon
from data.pipeline import TextPipeline
from data.tokenizers import SubwordTokenizer, Tokenizer, word_tokenizer
from data.vocab import Vocab
from utils.errors import DolmetschError
from utils.files import read_json, write_atomically, write_json
from utils.languages import Code, Direction, describe_directions, fitting_directions

SUBWORD_FILE = "sentencepiece.model"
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

    def save(self, folder: Path) -> dict[str, Any]:
        """Write the vocabularies and lexicons, and return the rest for a JSON file."""
        added_tokens, directions = [], list[dict[str, Any]]()
        if isinstance(subwords := self.default.src_tokenizer, SubwordTokenizer):
            write_atomically(folder / SUBWORD_FILE, subwords.proto)
            added_tokens = self.src_vocab.itos[len(subwords.processor) :]
        else:
            for name, vocab in zip(VOCAB_FILES, (self.src_vocab, self.tgt_vocab), strict=True):
                write_json(folder / name, vocab.itos)
        for pipeline in self.pipelines:
            name = f"lexicon.{'-'.join(pipeline.direction)}.json" if directions else "lexicon.json"
            write_json(folder / name, asdict(pipeline.lexicon), compact=True)
            stored = ("src_lang", "tgt_lang", "tags", "capitalizes", "length_ratio")
            directions.append({key: getattr(pipeline, key) for key in stored} | {"lexicon": name})
        tokenizer = self.default.settings()
        return {"directions": directions, "tokenizer": tokenizer, "added_tokens": added_tokens}

    def reopen(self, folder: Path, stored: Mapping[str, Any]) -> "ModelText":
        """Open what one with these tokenizers has saved."""
        return load_text(folder, stored)


def load_text(
    folder: Path, stored: Mapping[str, Any], read_lexicon: Callable[[Path], Any] = read_json
) -> ModelText:
    """Open what `ModelText.save` wrote, given what it returned."""
    subwords, settings, pipelines = None, stored["tokenizer"], []
    if settings["tokens"] == "words":
        vocabs = [Vocab.from_tokens(read_json(folder / name)) for name in VOCAB_FILES]
    else:
        subwords = SubwordTokenizer((folder / SUBWORD_FILE).read_bytes())
        vocabs = [Vocab.from_tokens([*subwords.pieces(), *stored["added_tokens"]])] * 2
    for entry in stored["directions"]:
        pipeline = new_pipeline((entry["src_lang"], entry["tgt_lang"]), subwords, vocabs, settings)
        lexicon, tags = Lexicon(**read_lexicon(folder / entry["lexicon"])), tuple(entry["tags"])
        pipelines.append(replace(pipeline, **entry | {"lexicon": lexicon, "tags": tags}))
    return ModelText(tuple(pipelines))


def new_pipeline(
    langs: Direction, subwords: Tokenizer | None, vocabs: Sequence[Vocab], settings: dict[str, Any]
) -> TextPipeline:
    """Return a direction's pipeline for these TEXT_SETTINGS. Without `subwords`, it reads words."""
    src, tgt = (subwords or word_tokenizer(lang, settings["join_marks"]) for lang in langs)
    reading = {name: settings[name] for name in settings.keys() - {"tokens", "join_marks"}}
    return TextPipeline(*langs, src, tgt, vocabs[0], vocabs[1], **reading)
