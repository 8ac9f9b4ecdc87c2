from .errors import DolmetschError as DolmetschError
from .metrics import compute_bleu as compute_bleu
from .metrics import score_corpus as score_corpus
