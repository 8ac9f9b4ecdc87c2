from .errors import DolmetschError as DolmetschError
from .scoring.metrics import compute_bleu as compute_bleu
from .scoring.metrics import score_corpus as score_corpus
