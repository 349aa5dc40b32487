"""Spreads per-photo work over processes; threads would spend it waiting for Python's lock."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, TypeVar

from joblib import Parallel, delayed  # type: ignore[import-untyped,unused-ignore]
from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped,unused-ignore]

Result = TypeVar("Result")


def in_order(work: Callable[..., Result], jobs: Iterable[tuple[Any, ...]], workers: int) -> Iterator[Result]:
    """`work(*job)` for each job, a few at a time. The results do not depend on `workers`.

    With 0, there is one for each core that a Slurm job or container allows, which may be few of the machine's.
    """
    parallel = Parallel(workers or -1, return_as="generator", batch_size=1, max_nbytes=None)
    yield from parallel(delayed(_on_one_thread)(work, job) for job in jobs)


def _on_one_thread(work: Callable[..., Result], job: tuple[Any, ...]) -> Result:
    with _thread_pools().limit(limits=1):  # the last bit of a matrix product depends on the threads
        return work(*job)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
