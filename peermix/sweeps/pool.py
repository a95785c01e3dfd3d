"""The processes that run a sweep's batches."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, Future
from pathlib import Path
from queue import Empty, SimpleQueue

from joblib.externals.loky import ProcessPoolExecutor

from peermix.errors import PeermixError
from peermix.plugin_files import load_once, loaded_files
from peermix.sweeps.batches import Batch
from peermix.sweeps.cell import Cell, Trial
from peermix.sweeps.trials import run_batch
from peermix.tasks.data.loading import keep_loaded

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
PARENT_CHECK_SECONDS = 0.2


class Pool:
    """joblib's executor, without `Parallel`, which keeps its processes alive and cannot be polled."""

    def __init__(self, batches: Sequence[Batch], jobs: int, prepare: Callable[[], None]) -> None:
        """`prepare` is called once in each process."""
        arguments = os.getpid(), loaded_files(), prepare
        self._executor = ProcessPoolExecutor(jobs, initializer=_begin, initargs=arguments, env=ONE_THREAD)
        self._cells = {self._executor.submit(run_batch, batch): batch.cell for batch in batches}
        self._ended: SimpleQueue[Future[list[Trial]]] = SimpleQueue()
        for future in self._cells:
            future.add_done_callback(self._ended.put)

    @property
    def busy(self) -> bool:
        return bool(self._cells)

    def take(self, timeout: float) -> tuple[Cell, list[Trial]] | None:
        """The next batch to end, if one does in time."""
        try:
            future = self._ended.get(timeout=timeout)
            return self._cells.pop(future), future.result()
        except Empty:
            return None
        except BrokenExecutor:
            raise PeermixError("one of the sweep's processes died; if memory ran out, try fewer --jobs") from None

    def close(self) -> None:
        self._executor.shutdown(kill_workers=True)


def _begin(parent: int, plugins: list[Path], prepare: Callable[[], None]) -> None:
    def exit_when_orphaned() -> None:
        while os.getppid() == parent:
            time.sleep(PARENT_CHECK_SECONDS)
        os._exit(1)

    threading.Thread(target=exit_when_orphaned, daemon=True).start()
    keep_loaded()
    prepare()
    load_once(plugins)  # before the first batch is unpickled
