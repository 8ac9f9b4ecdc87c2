"""Text to batches: corpora, tokenizers, vocabularies, and the loader class with its cache."""

from typing import TYPE_CHECKING

from utils.lazy import lazy_exports

if TYPE_CHECKING:
    from data.corpus import Corpus as Corpus
    from data.corpus import Split as Split
    from data.loader import CorpusLoader as CorpusLoader
    from data.loader import LoadEnglishGermanDataset as LoadEnglishGermanDataset
    from data.multi30k import load_multi30k as load_multi30k
    from data.pipeline import TextPipeline as TextPipeline
    from data.sample import load_sample as load_sample
    from data.tokenizers import PlainWordTokenizer as PlainWordTokenizer
    from data.tokenizers import SubwordTokenizer as SubwordTokenizer
    from data.tokenizers import WordTokenizer as WordTokenizer
    from data.vectors import load_vectors as load_vectors
    from data.vocab import Vocab as Vocab

__getattr__ = lazy_exports(
    __name__,
    {
        "corpus": ["Corpus", "Split"],
        "loader": ["CorpusLoader", "LoadEnglishGermanDataset"],
        "multi30k": ["load_multi30k"],
        "pipeline": ["TextPipeline"],
        "sample": ["load_sample"],
        "tokenizers": ["PlainWordTokenizer", "SubwordTokenizer", "WordTokenizer"],
        "vectors": ["load_vectors"],
        "vocab": ["Vocab"],
    },
)
