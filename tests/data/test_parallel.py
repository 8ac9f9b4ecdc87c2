"""A corpus that is prepared on several cores is the one that a single core prepares."""

import pytest
from helpers import write_pairs

from benchmarks.shifted_lines import damaged
from config import PRESETS
from data import CorpusLoader, load_sample, parallel
from data.corpora import realigning
from data.masking import augmentation
from data.spool import Spool
from utils.cache import checksums


@pytest.mark.slow
def test_the_number_of_cores_changes_nothing(tmp_path, monkeypatch):
    path = write_pairs(tmp_path / "a.tsv", damaged(list(load_sample().train.pairs()), 150))
    config = PRESETS["transformer"].updated(data=str(path)).data
    monkeypatch.setattr(parallel, "FEWEST_PAIRS", 100)
    monkeypatch.setattr(realigning, "BLOCK", 700)
    monkeypatch.setattr(augmentation, "SECTION_PAIRS", 1000)
    prepared = []
    for cores in (1, 3):
        monkeypatch.setenv("DOLMETSCH_CACHE", str(tmp_path / f"cache-{cores}"))
        monkeypatch.setattr(parallel, "count_cores", lambda cores=cores: cores)
        with parallel.worker_pool() as workers:
            prepared.append(checksums(CorpusLoader(config).folder))
            assert bool(workers.pool) == (cores > 1)
    assert prepared[0] == prepared[1]


def test_a_spool_can_be_passed_over_twice_at_once():
    spool = Spool()
    for block in parallel.in_lists(range(10), 3):
        spool.extend(block)
    assert len(spool) == 10
    assert list(zip(spool, spool, strict=True)) == [(n, n) for n in range(10)]
