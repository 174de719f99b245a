"""How alpha counts. A pair with transparency is premultiplied RGB, then alpha."""

from dataclasses import replace

from .._definition.features import Feature, FeaturesLike, resolve_features, sees_grey

# Errors are summed over four channels and divided by three. Otherwise intact alpha would dilute
# the colours' errors, and one translucent pixel would gain a picture 1.25 dB.
ERROR_FACTOR = 4 / 3


def seeing_alpha(features: FeaturesLike) -> tuple[Feature, ...]:
    """Extend features of RGB mixes to RGBA: those that see grey measure alpha as a grey image."""
    extended = []
    for feature in resolve_features(features):
        if feature.color is None or len(feature.color) != 3:
            extended.append(feature)
            continue
        extended.append(replace(feature, color=(*feature.color, 0)))
        if sees_grey(feature.color):
            alpha = (0, 0, 0, sum(feature.color))
            extended.append(replace(feature, name=f"{feature.name} of alpha", color=alpha))
    return tuple(extended)
