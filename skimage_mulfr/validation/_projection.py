"""Move many points at once to their nearest places on f(x) = 0.

Each point moves in its own whitened coordinates u, with x = observed + L u and L L' its
covariance, so that the Mahalanobis distance is |u|. SciPy's constrained solvers would take
the points one by one, or couple them in one dense problem.
"""

from typing import NamedTuple

import numpy as np
from numpy.linalg import norm

from ._checks import Floats, Function, Mask
from ._differences import TRUSTED, derivative
from ._noise import apply

_EPS = np.finfo(float).eps


class Projection(NamedTuple):
    """The state of n points with d coordinates and q equations."""

    offset: Floats  # (n, d): u
    value: Floats  # (n, q): f
    whiten: Floats  # (n, q, q): turns f into distances along the normals
    normals: Floats  # (n, q, d): orthonormal rows; NaN where f has no full-rank gradient
    rounding: Floats  # (n,): the least distance that float64 resolves

    @property
    def distance(self) -> Floats:
        return norm(self.offset, axis=1)

    @property
    def gap(self) -> Floats:
        """The distances that are left to the surface, along the normals."""
        return apply(self.whiten, self.value)

    @property
    def residuals(self) -> Floats:
        """The signed distances of the observed points from the surface, along the normals."""
        return self.gap - apply(self.normals, self.offset)

    @property
    def slide(self) -> Floats:
        """The way towards the observed points within the tangent planes; zero at the end."""
        return apply(self.normals.mT, apply(self.normals, self.offset)) - self.offset

    @property
    def slack(self) -> Floats:
        """How much of a distance may be rounding."""
        return self.rounding + norm(self.gap, axis=1)

    def negligible(self, lengths: Floats) -> Mask:
        """Tell which lengths are small enough to be left when a search stalls."""
        return lengths <= TRUSTED * np.maximum(self.distance, 1) + self.rounding

    def nearer(self, other: Projection) -> Mask:
        """Tell which points are nearer here than in `other`, by more than rounding."""
        return self.distance < other.distance * (1 - 1e-9) - (self.slack + other.slack)

    def where(self, keep: Mask, other: Projection) -> Projection:
        pairs = zip(self, other, strict=True)
        return Projection(*(np.where(keep, mine.T, theirs.T).T for mine, theirs in pairs))


class Projector:
    """Projects the same observed points on one surface after another, reusing its steps."""

    def __init__(self, points: Floats, roots: Floats):
        self._points, self._roots = points, roots
        self._deviations = norm(roots, axis=2)
        self._steps = np.ones(points.shape[1])
        self._units: Floats | float = 1.0

    def locate(self, offset: Floats) -> Floats:
        return self._points + apply(self._roots, offset)

    def project(self, func: Function, start: Floats | None = None) -> tuple[Projection, Mask]:
        """Return the projection on func((n, d)) = 0, and for each point whether it converged."""
        state = self._land(func, np.zeros_like(self._points) if start is None else start)
        landed = state.negligible(norm(state.gap, axis=1))
        pace = landed.astype(float)
        for _ in range(300):
            slide, distance = state.slide, state.distance
            left = norm(slide, axis=1)
            active = (left > 1e-8 * distance) & (pace * left > _EPS * distance + state.slack)
            if not active.any():
                break
            trial = self._land(func, state.offset + (active * pace)[:, None] * slide)
            gain = distance - trial.distance
            # Near the end the distance is flat to rounding, but the slide still shrinks.
            level = gain >= -(state.slack + trial.slack + 8 * _EPS * distance)
            shrunk = norm(trial.slide, axis=1) < left
            on_surface = trial.negligible(norm(trial.gap, axis=1))
            better = active & on_surface & ((gain > 0) | level & shrunk)
            # The secant rule (Barzilai and Borwein) takes in the curvature of the surface.
            moved = trial.offset - state.offset
            bend = np.vecdot(moved, slide - trial.slide)
            secant = np.where(bend > 0, np.vecdot(moved, moved) / bend, np.inf)
            pace = np.where(better, np.minimum(secant, 4 * pace), pace / 8)
            state = trial.where(better, state)
        return state, landed & state.negligible(norm(state.slide, axis=1))

    def look_further(self, func: Function, state: Projection) -> Projection | None:
        """Search again from elsewhere; None if that brings no point nearer.

        A point between two parts of the surface can be on the farther one, so it starts afresh,
        then from the opposite side. A nudge rolls it off a maximum on an axis of symmetry.
        """
        noise = np.random.default_rng(0).normal(size=state.offset.shape)
        nudge = 0.01 * state.distance[:, None] * noise
        best = state
        for side in (0, -1):
            other, converged = self.project(func, side * state.offset + nudge)
            best = other.where(converged & other.nearer(best), best)
        return best if best.nearer(state).any() else None

    def _land(self, func: Function, offset: Floats) -> Projection:
        """Go to the surface by damped Newton steps, until only rounding is left."""
        state = self._linearise(func, offset)
        active = np.ones(len(offset), bool)
        for _ in range(100):
            gap = norm(state.gap, axis=1)
            active &= gap > 0
            newton = -apply(state.normals.mT, state.gap)
            offset, waiting = state.offset, active.copy()
            for damping in 0.5 ** np.arange(30):
                trial = np.where(waiting[:, None], offset + damping * newton, offset)
                left = norm(apply(state.whiten, func(self.locate(trial))), axis=1)
                closer = waiting & (left < (1 - damping / 4) * gap)
                offset = np.where(closer[:, None], trial, offset)
                waiting &= ~closer & (gap > 1e-6 * norm(offset, axis=1) + state.rounding)
                if not waiting.any():
                    break
            moved = norm(offset - state.offset, axis=1)
            active = moved > 0
            if np.all(moved <= 1e-10 * norm(offset, axis=1) + state.rounding):
                return state._replace(offset=offset, value=func(self.locate(offset)))
            state = self._linearise(func, offset)
        return state

    def _linearise(self, func: Function, offset: Floats) -> Projection:
        points = self.locate(offset)
        value = func(points)
        defined = np.isfinite(value).all(axis=1, keepdims=True)

        def scaled(x: Floats) -> Floats:
            # In like units, so that every point and equation has a say in the step.
            return np.where(defined, func(x) / self._units, 0.0)

        gradient = np.zeros((*value.shape, points.shape[1]))
        # The rows are independent, so one column of all of them moves at once.
        for k in np.flatnonzero(self._deviations.any(axis=0)):
            direction = np.zeros_like(points)
            direction[:, k] = spread = self._deviations[:, k]
            slope, _, self._steps[k] = derivative(scaled, points, direction, self._steps[k])
            gradient[..., k] = slope * self._units / np.where(spread > 0, spread, np.inf)[:, None]

        gradient[~np.isfinite(gradient).all(axis=(1, 2))] = 0
        white = gradient @ self._roots
        lengths = norm(white, axis=2)
        self._units = units = np.where(lengths > 0, lengths, 1.0)
        white /= units[..., None]
        overlaps, axes = np.linalg.eigh(white @ white.mT)
        overlaps[overlaps < 1e-14] = np.nan
        unmix = axes.mT / np.sqrt(overlaps)[..., None]
        whiten = unmix / units[:, None, :]
        grain = apply(np.abs(whiten), apply(np.abs(gradient), _EPS * np.abs(points)))
        return Projection(offset, value, whiten, unmix @ white, norm(grain, axis=1))
