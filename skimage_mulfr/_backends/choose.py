"""Pick the executor from the arrays' types, without importing a library that is not in use."""

from typing import Any

import numpy as np

from .memory import InMemory


def library_of(array: Any) -> str:
    """Return "numpy" for what NumPy should convert, "chunked", or a tensor library's name."""
    if array is None or issubclass(type(array), (np.ndarray, np.generic)):
        return "numpy"
    for kind in type(array).__mro__:
        package = kind.__module__.partition(".")[0]
        if package in ("dask", "zarr"):
            return "chunked"
        if package in ("torch", "cupy", "jax", "jaxlib"):
            return package.removesuffix("lib")
    return "standard" if hasattr(array, "__array_namespace__") else "numpy"


def executor_for(arrays: tuple[Any, ...], workers: int | None, on_host: bool) -> Any:
    """Return what measures these images and this mask."""
    libraries = [library_of(array) for array in arrays]
    foreign = sorted(set(libraries) - {"numpy"})
    if not foreign:
        return InMemory(workers)
    if len(foreign) > 1:
        raise ValueError(
            f"The arrays come from different libraries ({' and '.join(foreign)}). Convert them "
            "to one; NumPy arrays may stand beside any."
        )
    if foreign[0] == "chunked":
        from .chunked import Chunked

        return Chunked(workers)
    from .tensors import FromTensors, Tensors

    tensors = [a for a, library in zip(arrays, libraries, strict=True) if library != "numpy"]
    return FromTensors(workers) if on_host else Tensors(foreign[0], tensors, workers)
