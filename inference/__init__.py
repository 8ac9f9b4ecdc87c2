"""A trained model at work: its folder, the search, the engines, and the Translator."""

from typing import TYPE_CHECKING

from utils.lazy import lazy_exports

if TYPE_CHECKING:
    from inference.export import export_ctranslate2 as export_ctranslate2
    from inference.folder import find_model as find_model
    from inference.greedy import greedy_decode as greedy_decode
    from inference.greedy import greedy_decode_batch as greedy_decode_batch
    from inference.inspection import Inspection as Inspection
    from inference.search import Hypothesis as Hypothesis
    from inference.search import beam_search as beam_search
    from inference.trained import TrainedModel as TrainedModel
    from inference.trained import load_model as load_model
    from inference.trained import save_model as save_model
    from inference.translator import PairScore as PairScore
    from inference.translator import Translation as Translation
    from inference.translator import Translator as Translator

__getattr__ = lazy_exports(
    __name__,
    {
        "export": ["export_ctranslate2"],
        "folder": ["find_model"],
        "greedy": ["greedy_decode", "greedy_decode_batch"],
        "inspection": ["Inspection"],
        "search": ["Hypothesis", "beam_search"],
        "trained": ["TrainedModel", "load_model", "save_model"],
        "translator": ["PairScore", "Translation", "Translator"],
    },
)
