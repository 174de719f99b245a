"""The output has its channels in another order, such as OpenCV's BGR."""

from dataclasses import dataclass
from typing import Self

import scipy

from ...._definition.errors import Keyword
from ..contract import Cause, PairView


@dataclass
class ChannelOrder(Cause):
    """`places` says where the output has each of the reference's channels."""

    places: list[int]
    names: str | None
    option = Keyword("undo", "order")
    # Exchanging two channels also takes a good part of a strong cast.
    leaves = 1 / 4

    def __post_init__(self) -> None:
        if self.names == "YUV":  # The option works on RGB.
            self.option = None  # type: ignore[assignment]

    @classmethod
    def fit(cls, view: PairView) -> Self | None:
        costs = scipy.spatial.distance.cdist(*view.samples(), "sqeuclidean")
        places = scipy.optimize.linear_sum_assignment(costs)[1].tolist()
        names = "RGB" if view.is_rgb else "YUV" if view.is_ycbcr else None
        return None if places == sorted(places) else cls(places, names)

    def undo(self, view: PairView) -> PairView:
        return view.with_colours(view.dist[self.places])

    def __str__(self) -> str:
        order = [self.places.index(place) for place in range(len(self.places))]
        if names := self.names:
            return f"the output is in the order {''.join(names[c] for c in order)}, not {names}"
        return f"the output has its channels in the order {', '.join(map(str, order))}"
