"""A trained model at work: its folder, the search, and the Translator."""

from typing import TYPE_CHECKING

from utils.lazy import lazy_exports

if TYPE_CHECKING:
    from inference.folder import TrainedModel as TrainedModel
    from inference.folder import find_model as find_model
    from inference.folder import load_model as load_model
    from inference.folder import save_model as save_model
    from inference.greedy import greedy_decode as greedy_decode
    from inference.greedy import greedy_decode_batch as greedy_decode_batch
    from inference.search import Hypothesis as Hypothesis
    from inference.search import beam_search as beam_search
    from inference.translator import Translation as Translation
    from inference.translator import Translator as Translator

__getattr__ = lazy_exports(
    __name__,
    {
        "folder": ["TrainedModel", "find_model", "load_model", "save_model"],
        "greedy": ["greedy_decode", "greedy_decode_batch"],
        "search": ["Hypothesis", "beam_search"],
        "translator": ["Translation", "Translator"],
    },
)
