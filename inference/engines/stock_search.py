"""Whether the beam search gives the stock results. Only then may CTranslate2's stand in for it."""

from pathlib import Path

from utils.cache import cached_folder
from utils.files import read_json, write_json
from utils.source_code import text_key

CODE = "inference/search/*.py", "inference/engines/*_search.py"
VERDICT_FILE = "is_stock.json"


def is_search_edited(cache: Path) -> bool:
    """Try the search on a toy model. That needs torch, so the verdict is kept for this code."""

    def is_stock() -> bool:
        from inference.engines.toy_search import gives_stock_results

        return gives_stock_results()

    def build(folder: Path) -> None:
        write_json(folder / VERDICT_FILE, is_stock())

    try:
        folder = cached_folder(cache, ("search", text_key(*CODE)), build)
    except OSError:
        return not is_stock()
    return not read_json(folder / VERDICT_FILE)
