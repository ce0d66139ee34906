"""The states from which rollouts and windows start."""

import numpy as np
from scipy.stats import qmc

from ..linalg.arrays import Array
from .simulation import Trajectories

_ROLLOUTS_PER_STATE, _MAX_ROLLOUTS = 64, 256
# A policy fails first on the boundary of the region, so training oversamples it.
_BOUNDARY_STRETCH = 1.25
_REGION_FRACTION, _FAILURE_FRACTION = 0.2, 0.1
# Standard deviations in scaled states: around the trajectories once they cover the
# region, and beyond them while over a tenth of the rollouts fail.
_JITTER, _EXPLORATION_JITTER = 0.1, 0.4


def map_to_region(region: Array, points: Array) -> Array:
    """Map columns from [−1, 1] to `region`, clipping those outside to its boundary."""
    lower, upper = region[:, :, None]
    return lower + (upper - lower) * (points.clip(-1, 1) + 1) / 2


def sample_training_states(region: Array, rng: np.random.Generator) -> Array:
    """Return scrambled Sobol points of the region, as columns."""
    n = region.shape[1]
    count = min(_ROLLOUTS_PER_STATE * 2 ** (n - 1), _MAX_ROLLOUTS)
    points = qmc.Sobol(n, rng=rng).random(count).T
    return map_to_region(region, _BOUNDARY_STRETCH * (2 * points - 1))


def sample_window_states(
    region: Array, rollouts: Trajectories, count: int, rng: np.random.Generator
) -> Array:
    """Return up to `count` states, most of them near the successful rollouts.

    A rollout often fails where it leaves the samples and the value is extrapolated.
    So a few samples follow the failed rollouts a short way past the successful ones.
    """
    points = rng.uniform(-_BOUNDARY_STRETCH, _BOUNDARY_STRETCH, (len(region.T), count))
    x = map_to_region(region, points)
    visited = rollouts.visited_states[:, rollouts.is_visit_successful]
    if not visited.size:
        # The stabilized set is smaller than the spacing of the rollouts.
        visited = x * rng.uniform(size=count) ** 2
    near_count = round((1 - _REGION_FRACTION) * count)
    near = rng.choice(visited, near_count, axis=1)
    failed = rollouts.visited_states[:, ~rollouts.is_visit_successful]
    extent = _BOUNDARY_STRETCH * np.abs(visited).max(axis=1, keepdims=True)
    failed = failed[:, (np.abs(failed) < extent).all(axis=0)]
    if failed.size:
        failed_count = round(_FAILURE_FRACTION * count)
        near[:, :failed_count] = rng.choice(failed, failed_count, axis=1)
    jitter = _JITTER if rollouts.succeeded.mean() > 0.9 else _EXPLORATION_JITTER
    # Less jitter near the origin keeps samples at every distance from it.
    deviation = jitter * np.minimum(1, 0.2 + np.abs(near).max(axis=0))
    deviation *= rng.uniform(0, 1.5, near_count)
    x[:, :near_count] = near + deviation * rng.normal(size=near.shape)
    # The origin can be on the boundary of the region, and has no Bellman equation.
    return x[:, x.any(axis=0)]
