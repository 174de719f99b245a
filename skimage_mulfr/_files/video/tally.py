"""What is known of a video besides its pixels."""

from dataclasses import dataclass

# AVI keeps times in the order of decoding, so B-frames move them back by up to so many frames.
_REORDERED = 18


@dataclass
class StreamTally:
    """Running totals of a video stream, which are complete once its last frame is read."""

    frames: int = 0
    # In bytes, without sound or container.
    size: int = 0
    # Whether decoding it takes work.
    is_coded: bool = True
    # False if reading stopped early, so that `size` is not that of `frames`.
    is_whole: bool = True
    # The share of a reference's frames that lie within the time of its output.
    covered: float = 1.0
    # The earliest and latest time of the current segment, and the steps between its frames.
    _span: tuple[float, float, int] | None = None
    # The seconds and steps of all the segments.
    _elapsed: float = 0.0
    _steps: int = 0

    def count(self, time: float | None) -> None:
        """Count a frame that is shown at `time`. Joined segments may start their clock again."""
        self.frames += 1
        if time is None or self._span is None:
            self._span = None if time is None else (time, time, 0)
            return
        first, last, steps = self._span
        if time <= first or (last - time) * steps > _REORDERED * (last - first):
            self._span = time, time, 0
            return
        self._span = first, max(last, time), steps + 1
        self._elapsed, self._steps = self._elapsed + max(time - last, 0), self._steps + 1

    @property
    def rate(self) -> float | None:
        """Its mean number of frames a second; None if the stream has no clock."""
        return self._steps / self._elapsed if self._elapsed else None
