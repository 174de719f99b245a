"""The page on validation in a training loop, as it is written."""

from importlib.util import find_spec

import numpy as np
import pytest
from browsing import missing
from pages import run_python
from skimage import data

from skimage_mulfr import evaluate


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
def test_the_page(save, noisy):
    if not find_spec("lightning"):
        missing("Lightning")
    import torch

    clean = [data.astronaut()[40 * n :, 150:][:64, :64] for n in range(9)]
    damaged = [noisy(picture, 12 + n, n) for n, picture in enumerate(clean)]
    for n in range(9):
        save(f"ref/{n}.png", clean[n])
        save(f"out/{n}.png", damaged[n])
    targets, outputs = (
        [torch.tensor(picture).permute(2, 0, 1) / 255 for picture in own]
        for own in (clean, damaged)
    )
    page = run_python("training-loop.md")
    batches = torch.utils.data.DataLoader(list(zip(outputs, targets, strict=True)), batch_size=4)
    model = page["Restorer"](torch.nn.Identity())

    (logged,) = page["trainer"].validate(model, batches, verbose=False)
    from_files = np.mean([row["rp2"] for row in evaluate("ref", "out")])
    assert logged["val_rp2"] == pytest.approx(from_files, abs=1e-4)

    better = [(target + output) / 2 for target, output in zip(targets, outputs, strict=True)]
    assert page["leader"](targets, outputs, outputs) is None
    assert page["leader"](targets, outputs, better) == "new"
    with pytest.raises(ValueError, match="NaN"):
        page["Rp2"]().update(torch.full((1, 3, 64, 64), torch.nan), targets[0][None])
