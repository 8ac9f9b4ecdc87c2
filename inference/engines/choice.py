"""Choosing an engine and its device. Only the chosen one's library is imported."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any, cast, get_args

from config import Engine, EnginePrecision, SamplingConfig, SearchConfig, check_choice, require
from inference.engines.interface import EDITED, ONLY_TRANSFORMERS, AnyEngine, Beams, Queries
from inference.engines.stock_search import is_search_edited
from inference.folder import fewest_weights
from inference.trained import AnyModel, StoredNetwork
from utils.console import log

if TYPE_CHECKING:  # it loads torch
    from inference.engines.torch_engine import TorchEngine

# Source tokens times weights: what CTranslate2 searches while torch and CUDA start.
GPU_WORK = 1e11
SMALL_JOB = 500  # source tokens, or a few dozen lines; a GPU would only wait for Python
EDITED_SEARCH = "does not run the edited code in inference/search/"
GPU_DRIVERS = Path("/dev/kfd"), Path("/dev/nvidiactl")  # of AMD and of NVIDIA, on Linux


class Engines:
    """Opens the named engine or, for "auto", the fastest one for these models and the work.

    With the device "auto", a small stored model starts on the CPU, and takes a GPU for large jobs.
    """

    def __init__(
        self,
        models: Sequence[AnyModel],
        search: SearchConfig,
        engine: Engine,
        device: str,
        precision: EnginePrecision,
        shortlist: bool,
        sampling: SamplingConfig | None,
    ) -> None:
        engines = "use auto, torch or ctranslate2"
        require(engine in get_args(Engine), f"There is no engine {engine!r}; {engines}.")
        check_choice("--precision", precision, EnginePrecision)
        require(not (shortlist and engine == "torch"), "--shortlist needs --engine ctranslate2.")
        on_cpu = device in ("auto", "cpu")
        require(precision != "int8" or on_cpu, "--precision int8 is for a CPU; use --device cpu.")
        self.models = models
        self.sampling = sampling
        self.lock = Lock()
        self.engine = "ctranslate2" if shortlist else engine
        self.weights = sum(fewest_weights(model.network.config) for model in models)
        self.is_stored = all(isinstance(model.network, StoredNetwork) for model in models)
        self.may_move = device == "auto" and precision != "int8" and self.engine != "ctranslate2"
        self.work = 0
        self.on_gpu: AnyEngine | None = None
        if self.may_move and (not self.is_stored or SMALL_JOB * self.weights > GPU_WORK):
            self.on_gpu = self._open_gpu()
        self.device = "cpu" if device == "auto" else device
        self.precision = precision
        self.first: AnyEngine = self.on_gpu or self._open(search, shortlist)

    def search(self, queries: Queries, config: SearchConfig, batch_size: int | None) -> Beams:
        return self.for_queries(queries).search(queries, config, batch_size)

    def for_queries(self, queries: Queries) -> AnyEngine:
        """Return the engine for this job. CTranslate2 gives way to a GPU only for a lot of work."""
        tokens = sum(len(query.source) for query in queries)
        if tokens < SMALL_JOB:
            return self.first
        with self.lock:
            self.work += tokens * self.weights
            if self.may_move and (self.first.name == "torch" or self.work > GPU_WORK):
                self.on_gpu = self._open_gpu()
        return self.on_gpu or self.first

    def exact_for(self, queries: Queries) -> TorchEngine:
        """Return an engine that works in fp32, on a GPU if the job is worth it."""
        engine = self.for_queries(queries)
        return cast("TorchEngine", engine) if engine.is_exact else self._exact

    @cached_property
    def _exact(self) -> TorchEngine:
        return self._open_torch("cpu")

    def _open_torch(self, device: str, int8: bool = False) -> TorchEngine:
        from inference.engines.torch_engine import TorchEngine

        return TorchEngine(self.models, device, self.sampling, int8)

    def _open_gpu(self) -> AnyEngine | None:
        """Open a GPU's engine, if torch finds a GPU."""
        self.may_move = False
        if "torch" not in sys.modules and not may_have_gpu():  # torch is slow to import
            return None
        from utils.devices import choose_device

        if choose_device("auto").type == "cpu":
            return None
        log.info("Translating on the GPU, with torch.")
        return self._open_torch("cuda")

    def _open(self, search: SearchConfig, shortlist: bool) -> AnyEngine:
        reason = self._obstacle(search)
        if self.engine != "torch" and not reason:
            from inference.engines.ctranslate2_engine import CTranslate2Engine, EditedNetwork

            try:
                return CTranslate2Engine(cast(Any, self.models[0]), self.precision, shortlist)
            except EditedNetwork:
                reason = EDITED
        refusal = f"CTranslate2 {reason}; use --engine torch, without --shortlist."
        require(self.engine != "ctranslate2", refusal)
        if reason in (EDITED, EDITED_SEARCH) and self.engine == "auto":
            log.warning(f"CTranslate2 {reason}, so torch is used.")
        return self._open_torch(self.device, self._uses_int8())

    def _obstacle(self, search: SearchConfig) -> str | None:
        """Return the reason why CTranslate2 does not apply, or None if it does."""
        if self.sampling:
            return "is not used for sampling"
        if len(self.models) > 1:
            return "runs no ensemble"
        if not self.models[0].network.config.is_transformer:
            return ONLY_TRANSFORMERS
        if search.coverage_penalty or search.length_formula != "power":
            return "does not rank by GNMT's length and coverage penalties"
        if search.length_penalty > 1 and self.engine == "auto":
            return "applies the length penalty only afterwards, which gives shorter translations"
        if self.device != "cpu":
            return f"is used only on the CPU, not on --device {self.device}"
        if not self.is_stored:
            return "takes a model's folder, not one in memory"
        if not find_spec("ctranslate2"):
            return "is not installed (pip install ctranslate2)"
        from inference.engines.ctranslate2_engine import user_cache

        if self.engine == "auto" and is_search_edited(user_cache().with_name("search")):
            return EDITED_SEARCH
        return None

    def _uses_int8(self) -> bool:
        """Whether torch multiplies in int8. By default it does for one stored recurrent decoder."""
        import torch

        has_int8 = self.device == "cpu" and torch.cpu._is_vnni_supported()
        if self.precision == "int8" and not has_int8:  # torch would multiply in a plain loop
            log.warning("This CPU has no AVX512-VNNI, so torch works in fp32, which is faster.")
        if self.precision != "auto":
            return has_int8 and self.precision == "int8"
        is_plain = self.engine == "auto" and len(self.models) == 1 and not self.sampling
        is_recurrent = self.models[0].network.config.decoder != "transformer"
        return has_int8 and is_plain and is_recurrent and self.is_stored


def may_have_gpu() -> bool:
    """Look for a GPU without torch. CTranslate2 counts none of AMD's, and none on Arm."""
    if any(path.exists() for path in GPU_DRIVERS) or not find_spec("ctranslate2"):
        return True
    import ctranslate2

    return bool(ctranslate2.get_cuda_device_count())
