"""The weights of ResNet-18: timm's resnet18.a1_in1k, by Ross Wightman, under Apache-2.0."""

import hashlib
import os
from pathlib import Path

from safetensors.torch import load
from torch import Tensor

REPOSITORY, FILE = "timm/resnet18.a1_in1k", "model.safetensors"
# With a commit for a revision, the hub's client finds its cached copy without the network.
REVISION = "491b427b45c94c7fb0e78b5474cc919aff584bbf"
SHA256 = "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612"
VARIABLE = "SKIMAGE_MULFR_WEIGHTS"
_BY_HAND = (
    f"Download https://huggingface.co/{REPOSITORY}/resolve/{REVISION}/{FILE} (47 MB) into a "
    f"folder, and name that in the variable {VARIABLE} or with Learned(weights=...)."
)


def read_weights(folder: str | os.PathLike[str] | None) -> dict[str, Tensor]:
    """Return the tensors from `folder`, the variable's folder or the hub, once they are checked."""
    folder = folder or os.environ.get(VARIABLE)
    path = Path(folder).expanduser() / FILE if folder else _download()
    if not path.is_file():
        raise OSError(f"The learned score's weights are not at {path}. {_BY_HAND}")
    content = path.read_bytes()
    if hashlib.sha256(content).hexdigest() != SHA256:
        raise OSError(
            f"{path} is damaged or holds other weights than the learned score's: its SHA-256 "
            f"differs. {_BY_HAND}"
        )
    return load(content)


def _download() -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(REPOSITORY, FILE, revision=REVISION))
    except Exception as error:  # Those of the client's HTTP library are not all OSError.
        cause = f"The learned score could not fetch its weights ({type(error).__name__})."
        raise OSError(f"{cause} {_BY_HAND}") from error
