"""Users' own metrics: any function of two arrays."""

import math
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._definition.types import Array

if TYPE_CHECKING:
    from ..run.frame import Frame

MetricFunction = Callable[[np.ndarray, np.ndarray], Any]

# Networks and the objects of torchmetrics keep state, so no two threads are in one at once.
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class UserMeasure:
    """Measures a frame with a user's function."""

    name: str
    function: MetricFunction

    def __call__(self, frame: Frame) -> float | None:
        return self._value(frame, frame.comparison.pair.dist)

    def declared_sign(self) -> int:
        """Return 1 or -1 if the function says whether more is better, as torchmetrics' do, or 0."""
        higher = getattr(self.function, "higher_is_better", None)
        return 0 if higher is None else 1 if higher else -1

    def observed_sign(self, frame: Frame) -> int:
        """Return -1 if the reference itself gets less than a damaged picture, and otherwise 1."""
        pair = frame.comparison.pair
        with suppress(ValueError), np.errstate(all="ignore"):  # PSNR and its like divide by 0.
            perfect = self._value(frame, pair.ref)
            for damaged in (pair.dist, pair.ref[..., ::-1]):
                value = self._value(frame, damaged)
                if perfect is not None and value is not None and perfect != value:
                    return 1 if perfect > value else -1
        return 1

    def _value(self, frame: Frame, output: Array) -> float | None:
        images = [frame.comparison.pair.ref, output]
        if (planes := frame.source.planes) is not None:  # Networks expect RGB, channels last.
            white = frame.comparison.pair.data_range
            images = [np.moveaxis(planes.to_rgb(image[0], white), 0, -1) for image in images]
        else:
            images = [frame.comparison.axes.restore(image, np) for image in images]
        # Copies, since other outputs share the reference, and a function may work in place.
        ref, dist = (np.array(image, order="C") for image in images)
        try:
            with _ONE_AT_A_TIME:
                found = self.function(ref, dist)
            value = float(found.item() if hasattr(found, "item") else found)
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            raise ValueError(f"the metric {self.name} gave no number ({cause})") from error
        return None if math.isnan(value) else value
