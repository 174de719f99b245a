"""Pick the backend from the arrays' types, without importing a library that is not in use."""

import numpy as np

from .._definition.types import Array
from .numpy import InMemory
from .protocol import Backend


def _library_of(array: object) -> str:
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


def choose_backend(
    arrays: list[Array], workers: int | None, on_host: bool, has_functions: bool = False
) -> tuple[Backend, list[Array]]:
    """Return what measures these arrays, and the arrays: with `on_host`, tensors as NumPy.

    Features that are functions must get blocks from the images' own library.
    """
    if type(arrays[0]) is type(arrays[1]) is np.ndarray and arrays[2] is None:
        return InMemory(workers), arrays
    libraries = [_library_of(array) for array in arrays]
    foreign = sorted(set(libraries) - {"numpy"})
    if not foreign:
        return InMemory(workers), arrays
    if len(foreign) > 1:
        raise ValueError(
            f"The arrays come from different libraries ({' and '.join(foreign)}). Convert them "
            "to one; NumPy arrays may stand beside any."
        )
    if foreign[0] == "chunked":
        from .dask import Chunked

        return Chunked(workers), arrays
    tensors = [a for a, library in zip(arrays, libraries, strict=True) if library != "numpy"]
    host = InMemory(workers)
    if foreign[0] == "torch":
        from .torch import Torch

        backend: Backend = Torch(tensors, workers)
    elif foreign[0] == "jax":
        from .jax import Jax, JaxOnHost

        backend = owner = Jax(tensors)
        if owner.is_in_host_memory and not (on_host or has_functions):
            host, on_host = JaxOnHost(owner, workers), True
    else:
        from .array_api import Tensors

        backend = Tensors(tensors)
    if not on_host:
        return backend, arrays
    both = zip(arrays, libraries, strict=True)
    return host, [a if of == "numpy" else backend.concrete(a) for a, of in both]
