"""Matrices with their errors, in midpoint-radius arithmetic with Gaussian terms.

Rump, "Fast and parallel interval arithmetic", BIT 39 (1999), gives the products.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..linalg.arrays import EPS, Array
from ..problems.model import Model

# The probability with which one bound on a Gaussian matrix may be exceeded.
FAILURE_PROBABILITY = 1e-3
# A Gaussian variable is below a tenth of its standard deviation with probability
# 0.08, so ten times the largest of four probes is too small with probability 4e-5
# (Halko, Martinsson and Tropp, SIAM Review 53, 2011, lemma 4.1).
_PROBE_COUNT, _PROBE_FACTOR = 4, 10.0


@dataclass(frozen=True, eq=False)
class Enclosure:
    """center + E + Σ ξⱼ·terms[j], with |E| ≤ radius entrywise and standard normal ξⱼ.

    center and radius have shape (count, rows, columns), where count may be 1 to
    broadcast. terms has one more leading axis. Operations add their own rounding.
    """

    center: Array
    radius: Array
    terms: Array

    # Makes numpy defer to the reflected operators below.
    __array_ufunc__ = None

    @classmethod
    def from_exact(cls, X: Array, term_count: int) -> Enclosure:
        """Enclose a stack of matrices that have no error."""
        return cls(X, np.zeros_like(X), np.zeros((term_count, *X.shape)))

    @property
    def mT(self) -> Enclosure:
        """The transpose of each matrix."""
        return Enclosure(self.center.mT, self.radius.mT, self.terms.mT)

    def __getitem__(self, key: Any) -> Enclosure:
        key = key if isinstance(key, tuple) else (key,)
        return Enclosure(self.center[key], self.radius[key], self.terms[:, *key])

    def __add__(self, other: Enclosure | Array) -> Enclosure:
        radius, terms = self.radius, self.terms
        if isinstance(other, Enclosure):
            radius, terms = radius + other.radius, terms + other.terms
            other = other.center
        center = self.center + other
        return Enclosure(center, radius + EPS * np.abs(center), terms)

    def __mul__(self, factor: Array | float) -> Enclosure:
        center = self.center * factor
        radius = self.radius * np.abs(factor) + EPS * np.abs(center)
        return Enclosure(center, radius, self.terms * factor)

    def __matmul__(self, other: Enclosure | Array) -> Enclosure:
        if not isinstance(other, Enclosure):
            radius = self.radius + other.shape[-2] * EPS * np.abs(self.center)
            return Enclosure(
                self.center @ other, radius @ np.abs(other), self.terms @ other
            )
        product = self @ other.center
        radius = product.radius + np.abs(self.center) @ other.radius
        radius += self.bound_entry_errors() @ other.bound_entry_errors()
        terms = product.terms + self.center @ other.terms
        return Enclosure(product.center, radius, terms)

    def __rmatmul__(self, other: Array) -> Enclosure:
        return (self.mT @ other.mT).mT

    def bound_entry_errors(self) -> Array:
        """Bound the distance of every entry from the center, by a union bound."""
        if not len(self.terms):
            return self.radius
        entry_count = math.prod(self.center.shape[-2:])
        factor = 2 * math.log(2 * entry_count / FAILURE_PROBABILITY)
        return self.radius + np.sqrt(factor * (self.terms**2).sum(axis=0))

    def bound_error_norms(self) -> Array:
        """Bound the spectral norm of the distance from the center, as (count,)."""
        return compute_frobenius_norms(self.radius) + bound_random_norms(self.terms)

    def bound_residual_norms(self) -> Array:
        """Bound the spectral norm of a square matrix whose center is near zero."""
        return compute_frobenius_norms(self.center) + self.bound_error_norms()

    def bound_norms(self) -> Array:
        """Bound the spectral norm of a matrix with few rows."""
        squares = compute_symmetric_norms(self.center @ self.center.mT)
        return np.sqrt(squares) + self.bound_error_norms()


def compute_frobenius_norms(X: Array) -> Array:
    """Return the Frobenius norm of each matrix of a stack."""
    return np.sqrt(np.einsum("...ij,...ij->...", X, X))


def compute_symmetric_norms(X: Array, is_required: Any = True) -> Array:
    """Return the spectral norms of a symmetric stack; inf if skipped or not finite."""
    is_computed = np.isfinite(X).all(axis=(-2, -1)) & is_required
    norms = np.full(len(X), np.inf)
    norms[is_computed] = np.abs(np.linalg.eigvalsh(X[is_computed])).max(axis=-1)
    return norms


def bound_random_norms(terms: Array) -> Array | float:
    """Bound ‖Σ ξⱼ·terms[j]‖ for standard normal ξⱼ, except with FAILURE_PROBABILITY.

    terms has shape (j, count, rows, columns). This is the matrix Gaussian series
    inequality (Tropp, Found. Comput. Math. 12, 2012).
    """
    if not len(terms):
        return 0.0
    variance = np.maximum(
        compute_symmetric_norms((terms @ terms.mT).sum(axis=0)),
        compute_symmetric_norms((terms.mT @ terms).sum(axis=0)),
    )
    return np.sqrt(2 * variance * math.log(sum(terms.shape[2:]) / FAILURE_PROBABILITY))


def enclose_model(model: Model) -> Enclosure:
    """Return [A B] with the errors that the model states; A − I if it is discrete."""
    center = np.hstack([model.A - np.eye(len(model.A)) * bool(model.dt), model.B])
    bound, factor = model.entry_error_bound, model.covariance_factor
    radius = np.zeros_like(center) if bound is None else bound
    terms = np.zeros((0, *center.shape)) if factor is None else factor
    return Enclosure(center[None], radius[None], terms[:, None])


def create_probe_models(model: Model) -> list[Model]:
    """Return the model and perturbed copies, for `enclose_probes`.

    The first copies are perturbed at random, by the rounding of each entry and by its
    error bound. They also round differently, which measures the rounding of whatever
    is computed from them. The others are perturbed by one Gaussian term each.
    """
    plant = enclose_model(model)
    # A sum of k bounded errors is at most √k times their root sum of squares.
    std = math.sqrt(np.count_nonzero(plant.radius)) * plant.radius
    std += 2 * EPS * np.abs(plant.center)
    probes = std * np.random.default_rng(0).normal(size=(_PROBE_COUNT, *std.shape[1:]))
    n = len(model.A)
    return [model] + [
        replace(model, A=model.A + change[:, :n], B=model.B + change[:, n:])
        for change in (*probes, *plant.terms[:, 0])
    ]


def enclose_probes(values: Sequence[Array]) -> Enclosure:
    """Enclose a matrix from its values on `create_probe_models`, to first order."""
    center, changes = values[0][None], (np.array(values[1:]) - values[0])[:, None]
    radius = np.abs(changes[:_PROBE_COUNT]).max(axis=0) + EPS * np.abs(center)
    return Enclosure(center, _PROBE_FACTOR * radius, changes[_PROBE_COUNT:])
