"""Long logs in batches, so that memory is bounded and time is linear in the samples."""

import math

import numpy as np

from ..data.samples import Samples
from ..linalg.arrays import Array, compute_covariance_factor

# The structure is chosen on at most this many samples, in this many blocks.
MAX_SEARCH_SAMPLES, _MAX_BLOCK_COUNT = 12_000, 12
# The arrays of one batch hold about this many numbers each.
_BATCH_SIZE = 4_000_000


def select_search_rows(samples: Samples) -> Array:
    """Return all rows, or blocks of rows that are drawn by their leverage."""
    count = len(samples.y)
    if count <= MAX_SEARCH_SAMPLES:
        return np.arange(count)
    # A block that alone excites a signal has this share of the leverage, and is drawn.
    block_count = min(samples.y.shape[1] + samples.u.shape[1] + 1, _MAX_BLOCK_COUNT)
    blocks = _split_rows(count, MAX_SEARCH_SAMPLES // block_count)
    moments = []
    for rows in blocks:
        signals = np.column_stack(
            [samples.y[rows], samples.u[rows], np.ones(len(rows))]
        )
        signals = signals[samples.is_valid_interval[rows]]
        moments.append(signals.T @ signals)
    factor = compute_covariance_factor(np.sum(moments, axis=0))
    leverage = np.cumsum(np.tensordot(moments, factor @ factor.T))
    targets = (np.arange(block_count) + 0.5) / block_count
    chosen = np.unique(np.searchsorted(leverage, targets * leverage[-1]))
    return np.concatenate([blocks[index] for index in chosen])


def list_batch_rows(samples: Samples, parameter_count: int) -> list[Array]:
    """Split all rows into batches for a model with that many parameters."""
    length = np.clip(_BATCH_SIZE // parameter_count, 2_000, MAX_SEARCH_SAMPLES)
    batches = _split_rows(len(samples.y), int(length))
    return [rows for rows in batches if samples.is_valid_interval[rows].sum() > 1]


def _split_rows(count: int, max_length: int) -> list[Array]:
    return np.array_split(np.arange(count), math.ceil(count / max_length))
