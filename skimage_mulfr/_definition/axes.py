"""Between the user's axes and the (item, channel, *spatial) order that everything else uses."""

import operator
from typing import Any, NamedTuple

from .errors import Keyword, OptionError


class Axes(NamedTuple):
    """Where the batch and channel axes are in `dist`, counted from the front."""

    batch: int | None
    channel: int | None
    # The user's axes in our order.
    order: tuple[int, ...]

    def arrange(self, array: Any, xp: Any, *, batch: bool = True, channel: bool = True) -> Any:
        """Return a view in our order of an array that may lack the batch or channel axis."""
        batch, channel = batch and self.batch is not None, channel and self.channel is not None
        if batch or channel:
            absent = (None if batch else self.batch, None if channel else self.channel)
            order = [axis for axis in self.order if axis not in absent]
            array = xp.permute_dims(array, tuple(map(sorted(order).index, order)))
        return array[slice(None) if batch else None, slice(None) if channel else None, ...]

    def restore(self, array: Any, xp: Any) -> Any:
        """Return a view in the user's order of an array in ours."""
        array = array[(*(0 if axis is None else slice(None) for axis in self[:2]), ...)]
        return xp.permute_dims(array, tuple(map(self.order.index, range(len(self.order)))))

    def without(self, shape: tuple[int, ...], *axes: int | None) -> tuple[int, ...]:
        if axes.count(None) == len(axes):
            return shape
        return tuple([length for axis, length in enumerate(shape) if axis not in axes])

    def mask_shapes(self, shape: tuple[int, ...]) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """Return the shape of one mask for all items of such images, and that of one for each."""
        return self.without(shape, self.batch, self.channel), self.without(shape, self.channel)

    def item(self, array: Any, index: int, *, channel: bool = True) -> Any:
        """Return one item of a batch in the user's order. It may lack the channel axis."""
        before = [axis for axis in range(self.batch or 0) if channel or axis != self.channel]
        return array[(slice(None),) * len(before) + (index,)]

    @property
    def item_channel(self) -> int | None:
        """The channel axis of what `item` returns."""
        if self.channel is None or self.batch is None:
            return self.channel
        return self.channel - (self.batch < self.channel)


def whole_number(value: Any) -> int | None:
    """Return an integer of any type as an int, and None for anything else, True included."""
    try:
        return None if isinstance(value, bool) else operator.index(value)
    except TypeError:
        return None


def find_axes(ndim: int, batch_axis: Any, channel_axis: Any) -> Axes:
    """Check the axis arguments for an array of `ndim` axes."""
    if batch_axis is None and channel_axis is None and ndim:
        return Axes(None, None, tuple(range(ndim)))
    named: list[int | None] = []
    for name, value in (("batch_axis", batch_axis), ("channel_axis", channel_axis)):
        axis = None if value is None else whole_number(value)
        if value is not None and (axis is None or not -ndim <= axis < ndim):
            raise OptionError(Keyword(name, value), f" is not an axis of images with {ndim} axes.")
        named.append(None if axis is None else axis % ndim)
    batch, channel = named
    both = (Keyword("batch_axis"), " and ", Keyword("channel_axis"))
    if batch is not None and batch == channel:
        raise OptionError(*both, f" are both axis {batch}. They must differ.")
    spatial = [axis for axis in range(ndim) if axis not in (batch, channel)]
    if not spatial:
        raise OptionError("The images need at least one axis besides ", *both, ".")
    return Axes(batch, channel, (*(a for a in (batch, channel) if a is not None), *spatial))
