import skimage_mulfr


def test_public_names():
    assert set(skimage_mulfr.__all__) == {
        *("structural_rp2", "rp2_details", "Rp2Details", "rp2_difference", "Rp2Difference"),
        *("window_features", "Feature", "register_feature", "available_features", "PERCEPTUAL"),
        *("Learned", "SufficientStats", "fit_mulfr", "MulfrFit", "validation"),
        *("evaluate", "Evaluation", "correlate", "Correlation", "plot_map", "plot_fit"),
    }
    assert all(getattr(skimage_mulfr, name).__doc__ for name in skimage_mulfr.__all__)
