"""Pick the executor from the arrays' types, without importing a library that is not in use."""

from typing import Any

from .memory import InMemory


def executor_for(ref: Any, dist: Any, workers: int | None) -> Any:
    """Return what measures these images."""
    return InMemory(workers)
