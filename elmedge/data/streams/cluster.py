"""Connecting to a Dask cluster, or starting one on this machine. Dask is an extra, so it is imported late."""

import logging
import signal
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

from elmedge_runtime.errors import DataError
from elmedge_runtime.version import __version__

_CONNECT_SECONDS, _WORKER_SECONDS = 10, 60
# Dask has glibc hand every freed array back to the system, and faulting it in again slows every pass.
_KEEP_FREED_MEMORY = {"MALLOC_TRIM_THRESHOLD_": 1 << 27, "MALLOC_MMAP_THRESHOLD_": 1 << 25}


@contextmanager
def connect(address: str) -> Iterator[Any]:
    """A client of the scheduler at `address`, or for "local" of one single-threaded worker process a core."""
    try:
        from distributed import KilledWorker
    except ImportError:
        raise DataError("--scheduler needs Dask. Install elmedge with its extra `dask`.") from None
    try:
        with local_cluster() if address == "local" else _reach(address) as client:
            yield client
    except KilledWorker:
        raise DataError(
            "Workers died again and again on one part of the data, most likely for want of memory. "
            "Give them more, or use a smaller --chunk-rows."
        ) from None
    except CancelledError:
        raise DataError(
            f"The scheduler at {address} went away or cancelled the work. Start it, and train again."
        ) from None


@contextmanager
def local_cluster(workers: int | None = None) -> Iterator[Any]:
    """A client of single-threaded worker processes on loopback; by default, one for each core."""
    import dask.config
    from dask.system import cpu_count
    from distributed import Client, LocalCluster

    settings: dict[str, Any] = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    key = "distributed.nanny.pre-spawn-environ"
    with (
        dask.config.set({key: dask.config.get(key) | _KEEP_FREED_MEMORY}),
        LocalCluster(n_workers=workers or cpu_count(), threads_per_worker=1, **settings) as cluster,
        Client(cluster) as client,
    ):
        client.run(_ignore_ctrl_c)
        yield client


def _ignore_ctrl_c() -> None:
    """A terminal sends it to the workers too, and each would print a traceback. The command closes them itself."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


@contextmanager
def _reach(address: str) -> Iterator[Any]:
    from distributed import Client

    try:
        client = Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise DataError(
            f"Cannot reach a Dask scheduler at {address} ({error}). Give an address like tcp://host:8786, or local."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError:
            raise DataError(f"The scheduler at {address} has no workers. Start some with `dask worker`.") from None
        if {client.run_on_scheduler(_version_check()), *client.run(_version_check()).values()} != {__version__}:
            raise DataError(
                f"Install elmedge {__version__}, as here, on the scheduler at {address} and on all its workers."
            )
        yield client


def _version_check() -> Callable[[], str | None]:
    """A nested function is sent as code, so it runs on a machine that has no elmedge too."""

    def version() -> str | None:
        try:
            from elmedge_runtime.version import __version__ as installed
        except ImportError:
            return None
        return installed

    return version
