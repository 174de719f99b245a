import numpy as np
import pytest
from matplotlib.figure import Figure

from skimage_mulfr import plot_fit, plot_map, rp2_details, structural_rp2, window_features


@pytest.fixture
def ax():
    return Figure().subplots()


def test_map_averages_to_the_score(ax, photo, noisy):
    details = rp2_details(photo, noisy(photo, 10), channel_axis=-1)
    assert plot_map(details, ax=ax) is ax
    shown = ax.images[0].get_array()
    assert shown.shape == photo.shape[:2]
    assert shown.mean() == pytest.approx(details.score)


def test_volume_shows_its_worst_plane(ax, grey, noisy):
    ref = np.stack([grey] * 5)
    dist = ref.copy()
    dist[3] = noisy(grey, 30)
    _, local = structural_rp2(ref, dist, (1, 8, 8), full=True)
    assert plot_map(local, ax=ax, colorbar=False).get_title() == "plane 3"
    np.testing.assert_array_equal(ax.images[0].get_array(), local[3])


def test_fit_lines_are_parallel_and_pass_through_the_means(ax, grey, noisy):
    dist = noisy(grey // 2, 5)
    assert (
        plot_fit(
            rp2_details(grey, dist, 8, ["mean", "variance", "gradient", "edge_density"]), ax=ax
        )
        is ax
    )
    x, y = window_features(grey)[0], window_features(dist)[0]
    centred = np.stack([(x - x.mean(0)).ravel(), (y - y.mean(0)).ravel()])
    run, rise = np.linalg.eigh(centred @ centred.T)[1][:, -1]
    assert len(ax.lines) == len(ax.collections) == 4
    for line, x_mean, y_mean in zip(ax.lines, x.mean(0), y.mean(0), strict=True):
        slope, intercept = np.polyfit(*line.get_data(), 1)
        assert (slope, intercept + slope * x_mean) == pytest.approx((rise / run, y_mean))


def test_feature_names_stay_text(ax, grey):
    def peak(blocks):
        return blocks.max(axis=(1, 2))

    peak.__name__ = r"_$\bad{$"
    plot_fit(rp2_details(grey, grey // 2, features=["mean", peak]), ax=ax)
    ax.figure.draw_without_rendering()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["mean", peak.__name__]


def test_constant_image_has_no_lines(ax, grey):
    assert not plot_fit(rp2_details(np.zeros_like(grey), grey), ax=ax).lines
