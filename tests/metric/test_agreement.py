"""The compiled pass against pinned scores and the plain definition."""

import math

import numpy as np
import plain
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skimage_mulfr import structural_rp2, window_features

DTYPES = ["u1", "u1", "u1", "?", "i1", "u2", "i2", "u4", "i8", "u8", "f2", "f4", "f8", "g"]
DTYPES += [">u2", ">f4"]


def strided(array, step):
    wider = np.zeros((*array.shape[:-1], abs(step) * array.shape[-1]), array.dtype)
    wider[..., ::step] = array
    return wider[..., ::step]


def unaligned(array):
    view = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    view[...] = array
    view.flags.writeable = False
    return view


LAYOUTS = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "flipped": lambda a: np.flip(np.flip(a).copy()),
    "every second": lambda a: strided(a, 2),
    "every fifth, backwards": lambda a: strided(a, -5),
    "cropped": lambda a: np.pad(a, 1)[(slice(1, -1),) * a.ndim],
    "unaligned": unaligned,
}


@pytest.mark.parametrize("case", plain.reference_cases(), ids=lambda case: case[0])
def test_reference_values(case):
    _, ref, dist, options, expected = case
    forms = [(None, "C"), (None, "Fortran"), ("u2", "cropped"), ("f4", "C"), ("f8", "flipped")]
    for dtype, layout in [*forms, ("f2", "C"), (">i4", "every second")]:
        if dtype == "u2" and dist.min() < 0:
            continue
        x, y = (LAYOUTS[layout](image.astype(dtype or image.dtype)) for image in (ref, dist))
        assert structural_rp2(x, y, data_range=255, **options) == pytest.approx(expected, abs=1e-6)


def test_interleaved_signed_bytes(cat):
    pair = cat, plain.posterize(cat)
    signed = ((image.astype(int) - 128).astype("i1") for image in pair)
    expected = structural_rp2(*pair, channel_axis=-1)
    assert structural_rp2(*signed, data_range=255, channel_axis=-1) == pytest.approx(expected)


@st.composite
def cases(draw):
    ndim = draw(st.sampled_from([1, 2, 2, 2, 3, 4]))
    largest = {1: 3000, 2: 260, 3: 20, 4: 6}[ndim]
    size = st.one_of(st.integers(1, min(17, largest)), st.integers(1, largest))
    window = tuple(draw(size) for _ in range(ndim))
    counts = [draw(st.integers(1, {1: 90, 2: 18, 3: 4, 4: 2}[ndim])) for _ in window]
    counts = [min(count, max(600 // w, 2)) for count, w in zip(counts, window, strict=True)]
    if math.prod(counts) < 3:
        counts[draw(st.integers(0, ndim - 1))] = 3
    shape = [n * w + draw(st.integers(0, w - 1)) for n, w in zip(counts, window, strict=True)]
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    density = draw(st.sampled_from([None, None, 0.95, 0.5]))
    mask = None if density is None else rng.random(shape) < density
    channel_axis = draw(st.none() | st.integers(0, ndim))
    if channel_axis is not None:
        shape.insert(channel_axis, draw(st.integers(1, 5)))

    dtype = np.dtype(draw(st.sampled_from(DTYPES)))
    top = {"b": 1, "f": draw(st.sampled_from([1, 1000]))}.get(dtype.kind)
    top = top or min(np.iinfo(dtype).max, 2**40)
    ref = rng.random(shape) * np.linspace(0.2, 1, math.prod(shape)).reshape(shape)
    dist = np.clip(ref + rng.normal(0, draw(st.sampled_from([0.02, 0.3])), shape), 0, 1)
    images = [top * image if dtype.kind != "b" else image > 0.3 for image in (ref, dist)]
    layout = draw(st.sampled_from(sorted(LAYOUTS)))
    layouts = (layout, draw(st.sampled_from([layout, layout, "C"])))
    ref, dist = (LAYOUTS[k](i.astype(dtype)) for k, i in zip(layouts, images, strict=True))
    features = st.lists(st.sampled_from(plain.DEFAULT), min_size=1, unique=True)
    features = features.filter(lambda names: names != ["level"])
    options = {
        "window": window,
        "features": draw(st.just(plain.DEFAULT) | features),
        "data_range": top * draw(st.sampled_from([1, 1, 0.37, 4])),
        "channel_axis": channel_axis,
        "mask": mask,
        "symmetric": draw(st.booleans()),
    }
    return ref, dist, options


@pytest.mark.parametrize("examples", [50, 150])
def test_agrees_with_the_plain_definition(examples):
    settings(max_examples=examples)(given(cases())(assert_agrees))()


def assert_agrees(case):
    ref, dist, options = case
    expected = plain.score(ref, dist, **options)
    if expected is None:
        with pytest.raises(ValueError, match="at least 3 windows"):
            structural_rp2(ref, dist, **options)
        return
    score, damage = structural_rp2(ref, dist, full=True, **options)
    assert score == pytest.approx(expected, abs=1e-6)
    assert damage.shape == ref.shape
    assert np.nanmean(damage, dtype=float) == pytest.approx(
        score, abs=1e-9 if damage.itemsize == 8 else 1e-6
    )
    if options["symmetric"]:
        assert structural_rp2(dist, ref, **options) == score


@pytest.mark.parametrize("dtype", ["u1", "u2"])
@pytest.mark.parametrize("window", [(16, 16), (200, 200), (700, 33), (40, 2500), (40, 40, 40)])
def test_extreme_pixels_do_not_overflow(window, dtype):
    top = np.iinfo(dtype).max
    shape = (3 * window[0], *window[1:])
    # Stripes two pixels wide have the largest steps, and white the largest sums.
    image = np.where(np.indices(shape).sum(axis=0) // 2 % 2, top, 0).astype(dtype)
    image[: window[0]] = top
    expected, _ = plain.table(image[None] / top, np.ones(shape, bool), window)
    table, _ = window_features(image, window, data_range=top)
    np.testing.assert_allclose(table, expected, atol=1e-7)


@pytest.mark.parametrize("dtype", ["u1", "f4", ">f8"])
@pytest.mark.parametrize("masked", [False, True])
def test_tiles_and_slabs_leave_no_seams(dtype, masked):
    rng = np.random.default_rng(0)
    image = rng.integers(0, 256, (301, 2503)).astype(dtype)
    valid = rng.random(image.shape) < (0.9 if masked else 2)
    expected = plain.table(image[None] / np.float64(255), valid, (13, 24))
    found = window_features(image, (13, 24), data_range=255, mask=valid if masked else None)
    np.testing.assert_allclose(found[0], expected[0], atol=1e-7)
    np.testing.assert_allclose(found[1], expected[1], atol=1e-15)


def test_table_is_in_c_order_by_channel_then_feature(cat):
    image = cat[:30, :43]
    expected, _ = plain.table(plain.scaled(image, 255, -1), np.ones((30, 43), bool), (8, 8))
    for layout in (image, np.asfortranarray(image)):
        np.testing.assert_allclose(window_features(layout, channel_axis=-1)[0], expected)


@pytest.mark.parametrize("dtype", ["u1", "f2"])
@pytest.mark.parametrize(("batch_axis", "channel_axis"), [(0, -1), (0, 1), (3, 0), (1, 3)])
def test_a_batch_is_its_items(cat, batch_axis, channel_axis, dtype):
    refs = np.stack([cat[k : k + 40, 100:150] for k in range(0, 200, 50)]).astype(dtype)
    dists = plain.posterize(refs)
    dists[1], refs[2], dists[2] = 0, 7, 7
    masks = np.random.default_rng(0).random(refs.shape[:3]) < 0.9
    options = {"data_range": 255, "batch_axis": batch_axis, "channel_axis": channel_axis}

    def arranged(array):
        return np.moveaxis(array, (0, 3), (batch_axis, channel_axis)).copy()

    def each(refs, masks):
        triples = zip(refs, dists, masks, strict=True)
        return [plain.score(x, y, channel_axis=-1, mask=mask) for x, y, mask in triples]

    own_masks = arranged(masks[..., None]).squeeze(channel_axis)
    scores, damage = structural_rp2(
        arranged(refs), arranged(dists), mask=own_masks, full=True, **options
    )
    np.testing.assert_allclose(scores, each(refs, masks), atol=1e-6)
    assert scores[1:3].tolist() == [0, 1]
    by_item = np.moveaxis(damage, batch_axis, 0).reshape(4, -1)
    np.testing.assert_allclose(
        np.nanmean(by_item, axis=1, dtype=float), scores, atol=1e-9 if dtype == "u1" else 1e-6
    )

    one_ref = arranged(refs).take(0, batch_axis)
    scores = structural_rp2(one_ref, arranged(dists), mask=masks[0], **options)
    np.testing.assert_allclose(scores, each([refs[0]] * 4, [masks[0]] * 4), atol=1e-6)


def test_a_batch_of_one_is_an_array(cam):
    assert structural_rp2(cam[None], cam[None], batch_axis=0).tolist() == [1.0]
