"""What knows nothing of translation models: devices, scores, plots, files and errors."""

from typing import TYPE_CHECKING

from utils.lazy import lazy_exports

if TYPE_CHECKING:
    from utils.errors import DolmetschError as DolmetschError
    from utils.metrics import compute_bleu as compute_bleu
    from utils.metrics import score_corpus as score_corpus

__getattr__ = lazy_exports(
    __name__,
    {
        "errors": ["DolmetschError"],
        "metrics": ["compute_bleu", "score_corpus"],
    },
)
