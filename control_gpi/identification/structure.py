"""The structure of a candidate model, and the regressors that it implies.

A candidate is the innovations model

    x⁺ = Ax + Bv + Le,   y = Cx + Dv + e,

with n states, p outputs and q regressors v: the delayed inputs, nonlinear terms and
offset indicators. Its parameters are the matrix θ = [A B L; C D 0].
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from ..data.samples import Samples
from ..linalg.arrays import Array

type Term = tuple[Literal["sign", "direction", "product"], tuple[int, ...]]
"""A nonlinear function of the signals with the given indices, outputs first."""

# Mixed products are tested up to this many signals; their number grows as its square.
_MAX_SIGNALS_WITH_PRODUCTS = 6


@dataclass(frozen=True)
class Structure:
    """The discrete choices of a candidate model."""

    order: int
    timing: tuple[int, ...]
    """For each input, 2·delay − 1 with feedthrough and 2·delay without.

    Feedthrough of an input that is delayed by d samples represents every dead time
    between d − 1 and d, so this is a position on a scale of half samples.
    """
    offset_count: int = 1
    """0 at a known equilibrium, 1 for a shared offset, or one for each log."""
    terms: tuple[Term, ...] = ()
    is_hold_swapped: bool = False
    uses_timestamps: bool = False
    has_kalman_gain: bool = True
    """Whether L is estimated. If not, it is that of white sensor noise alone."""
    starts_at_rest: bool = False
    """Whether each log starts from the equilibrium at the center: a step test."""
    disturbance_order: int = 0
    """How many of the last states no input reaches."""

    @property
    def delays(self) -> Array:
        """The whole delay of each input, in samples."""
        return (np.array(self.timing) + 1) // 2

    @property
    def plant_order(self) -> int:
        """The number of states that the inputs reach."""
        return self.order - self.disturbance_order

    def count_parameters(self, p: int) -> int:
        """Return the number of entries of θ, less the freedom of the coordinates."""
        n, mask = self.order, self.create_mask(p)
        return int(mask.sum() - mask[:n, :n].sum() - n * self.offset_count)

    def create_mask(self, p: int) -> Array:
        """Return which entries of θ are parameters, for p outputs."""
        n, m, plant = self.order, len(self.timing), self.plant_order
        first_offset = n + m + len(self.terms)
        mask = np.ones((n + p, first_offset + self.offset_count + p), bool)
        mask[plant:n, :plant] = mask[plant:n, n:first_offset] = False
        mask[n:, n : n + m] = np.array(self.timing) % 2
        mask[n:, n + m : first_offset] = mask[n:, -p:] = False
        mask[:n, -p:] = self.has_kalman_gain
        return mask


@dataclass(frozen=True, eq=False)
class Regression:
    """N samples in contiguous segments, each with an unknown initial state."""

    y: Array
    is_observed: Array
    v: Array
    """The regressors, (N, q)."""
    input_change: Array | None
    """The change of the inputs over each interval under a first-order hold, (N, m)."""
    step: Array | None
    """The length of each interval in periods; None for an even clock."""
    starts: Array
    """The first index of each segment."""
    is_at_rest: Array
    """Whether the initial state of each segment is known to be zero."""

    @cached_property
    def mean_v(self) -> Array:
        """The mean of the regressors over each interval."""
        if (change := self.input_change) is None:
            return self.v
        return (
            self.v
            + np.pad(change, ((0, 0), (0, self.v.shape[1] - change.shape[1]))) / 2
        )

    @cached_property
    def segments(self) -> list[slice]:
        """The rows of each segment."""
        return list(itertools.starmap(slice, itertools.pairwise([*self.starts, None])))

    @cached_property
    def segment_index(self) -> Array:
        """The segment of each sample."""
        return np.searchsorted(self.starts, np.arange(len(self.y)), "right") - 1

    @cached_property
    def age(self) -> Array:
        """The index of each sample within its segment."""
        return np.arange(len(self.y)) - self.starts[self.segment_index]

    @cached_property
    def patterns(self) -> tuple[Array, Array]:
        """The distinct rows of `is_observed`, and the index of each sample's row."""
        codes = self.is_observed @ (1 << np.arange(self.y.shape[1]))
        _, first, index = np.unique(codes, return_index=True, return_inverse=True)
        return self.is_observed[first], index

    @cached_property
    def observed_fraction(self) -> Array:
        """The fraction of each output's samples that are observed."""
        return self.is_observed.mean(axis=0)


def create_regression(
    samples: Samples, structure: Structure, origin: Array
) -> Regression:
    """Delay the inputs, and drop the samples whose delayed input is unknown.

    `origin` is the user's zero in standardized units, at which friction changes sign.
    """
    count, delays = len(samples.y), structure.delays
    is_valid = samples.is_valid_interval
    segment = np.append(0, np.cumsum(~is_valid[:-1]))
    source = np.arange(count)[:, None] - delays
    clipped = source.clip(0, count - 1)
    is_logged = (source == clipped) & (segment[clipped] == segment[:, None])
    log_starts = np.flatnonzero(np.diff(samples.log_index, prepend=-1))
    is_at_rest = np.isin(segment, segment[log_starts]) & structure.starts_at_rest
    is_kept = (is_logged | (is_at_rest[:, None] & (delays > 0))).all(axis=1)
    is_joined = is_valid & is_kept & np.append(is_kept[1:], False)
    rows = np.flatnonzero(is_joined | np.roll(is_joined, 1))
    is_joined = is_joined[rows]

    y, u = (
        samples.y[rows],
        np.take_along_axis(samples.u, clipped[rows], axis=0) * is_logged[rows],
    )
    terms = evaluate_terms(structure.terms, y, samples.is_observed[rows], u, origin)
    log_index = samples.log_index[rows, None] * (structure.offset_count > 1)
    v = np.column_stack([u, *terms, log_index == np.arange(structure.offset_count)])
    is_ramp = (
        samples.is_first_order_hold[rows] ^ structure.is_hold_swapped
    ) & is_joined
    change = np.diff(u, axis=0, append=0) * is_ramp[:, None] if is_ramp.any() else None
    step = samples.step[rows] if structure.uses_timestamps else None
    starts = np.flatnonzero(~np.roll(is_joined, 1))
    return Regression(
        y, samples.is_observed[rows], v, change, step, starts, is_at_rest[rows[starts]]
    )


def list_terms(p: int, m: int) -> list[Term]:
    """Return the candidate terms for p outputs and m inputs: signs and powers."""
    terms: list[Term] = [("sign", (i,)) for i in range(p)]
    terms += [("direction", (i,)) for i in range(p)]
    for i, j in itertools.product(range(p + m), repeat=2):
        if i == j or p + m <= _MAX_SIGNALS_WITH_PRODUCTS:
            terms.append(("product", (i, i, j)))
            if i <= j:
                terms.append(("product", (i, j)))
    return terms


def evaluate_terms(
    terms: Sequence[Term], y: Array, is_observed: Array, u: Array, origin: Array
) -> list[Array]:
    """Return each term, of shape (N,), from the outputs (N, p) and inputs (N, m)."""
    if not terms:
        return []
    # An interpolated value depends on the future, so the last observed one is held.
    latest = np.maximum.accumulate(is_observed * np.arange(len(y))[:, None])
    signals = np.vstack([np.take_along_axis(y, latest, axis=0).T, u.T])
    values = []
    for kind, indices in terms:
        value = signals[list(indices)].prod(axis=0)
        if kind == "sign":
            value = np.sign(value - origin[indices[0]])
        elif kind == "direction":
            value = np.sign(np.diff(value, prepend=value[0]))
        values.append(value)
    return values


def split_parameters(theta: Array, n: int) -> tuple[Array, Array, Array, Array, Array]:
    """Return views of A, B, L, C and D in θ, or in each θ of a stack."""
    p = theta.shape[-2] - n
    top, bottom = theta[..., :n, :], theta[..., n:, :]
    A, B, L = top[..., :n], top[..., n:-p], top[..., -p:]
    return A, B, L, bottom[..., :n], bottom[..., n:-p]


def transform_states(theta: Array, basis: Array) -> Array:
    """Return θ for the states z with x = basis·z."""
    n, theta = len(basis), theta.copy()
    theta[:, :n] = theta[:, :n] @ basis
    theta[:n] = np.linalg.solve(basis, theta[:n])
    return theta


def convert_parameters(theta: Array, source: Structure, target: Structure) -> Array:
    """Return the θ of another structure of the same order that is closest to θ."""
    n, m = source.order, len(source.timing)
    A, B, L, C, D = split_parameters(theta, n)
    mask = target.create_mask(len(C))
    converted = np.zeros(mask.shape)
    converted[:, :n], converted[:n, -len(C) :] = theta[:, :n], L
    for j, (old, new) in enumerate(zip(source.timing, target.timing, strict=True)):
        b, d = B[:, j], D[:, j]
        if new % 2 and new == old + 1:
            b, d = A @ b, C @ b
        elif old % 2 and not new % 2:
            # Removing the feedthrough keeps the static gain.
            b = b + (np.eye(n) - A) @ np.linalg.lstsq(C, d, rcond=1e-3)[0]
        converted[:, n + j] = np.append(b, d)
    for index, term in enumerate(target.terms):
        if term in source.terms:
            converted[:n, n + m + index] = B[:, m + source.terms.index(term)]
    if source.offset_count:
        offsets = theta[:, n + m + len(source.terms) : -len(C)]
        if target.offset_count != source.offset_count:
            offsets = offsets.mean(axis=1, keepdims=True)
        converted[:, n + m + len(target.terms) : -len(C)] = offsets
    return converted * mask
