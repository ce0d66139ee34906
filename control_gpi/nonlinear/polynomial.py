"""Polynomials in softly bounded states, which stay finite far from their data."""

import itertools
import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from ..linalg.arrays import Array

# The bound of each coordinate, in multiples of the range of the data. Over the data
# the slope of the map stays above 0.57, so the basis keeps its resolution.
_SOFT_BOUND = 1.5
_MAX_DEGREE = 30
# A least-squares solve costs the square of the number of terms for each sample.
_MAX_TERMS = 350


@dataclass(frozen=True, eq=False)
class MonomialBasis:
    """The monomials of z with a degree from `min_degree` to `degree`.

    z = y / √(1 + (y/1.5)²) with y = x[indices] / scale. States are columns.
    """

    indices: Array
    scale: Array
    min_degree: int
    degree: int

    @property
    def size(self) -> int:
        """The number of monomials."""
        return count_monomials(len(self.indices), self.min_degree, self.degree)

    def compute_features(self, x: Array) -> Array:
        """Return the monomials, with shape (size, N)."""
        return self.compute_monomials(self.bound_states(x)[0])[-self.size :]

    def differentiate_features(self, x: Array, directions: Array) -> Array:
        """Return the derivatives (d, size, N) along `directions` (d, n, N)."""
        z, slope = self.bound_states(x)
        monomials = self.compute_monomials(z)
        _, lowered, exponents = _create_monomial_table(len(z), self.degree)
        result = np.zeros((len(directions), self.size, x.shape[1]))
        for j, index in enumerate(self.indices):
            partial = monomials[lowered[j, -self.size :]]
            partial *= exponents[j, -self.size :, None]
            for derivative, direction in zip(result, directions, strict=True):
                derivative += partial * (slope[j] * direction[index])
        return result

    def bound_states(self, x: Array) -> tuple[Array, Array]:
        """Return z and dz/dx."""
        y = x[self.indices] / self.scale[:, None]
        factor = 1 / np.hypot(1, y / _SOFT_BOUND)
        return y * factor, factor**3 / self.scale[:, None]

    def compute_monomials(self, z: Array) -> Array:
        """Return all monomials of z from degree 0, in order of degree."""
        blocks, lowered, _ = _create_monomial_table(len(z), self.degree)
        monomials = np.empty((lowered.shape[1], z.shape[1]))
        monomials[0] = 1
        for rows, parents, variables in blocks:
            np.multiply(monomials[parents], z[variables], out=monomials[rows])
        return monomials


@dataclass(frozen=True, eq=False)
class Polynomial:
    """coefficients @ features, with `coefficients` of shape (..., basis.size)."""

    basis: MonomialBasis
    coefficients: Array

    def compute_values(self, x: Array) -> Array:
        """Return the values, with shape (..., N)."""
        return self.coefficients @ self.basis.compute_features(x)

    def compute_value_and_gradient(self, x: Array) -> tuple[Array, Array]:
        """Return the values (N,) and the gradients (n, N) of a scalar polynomial."""
        basis, size = self.basis, len(self.coefficients)
        z, slope = basis.bound_states(x)
        monomials = basis.compute_monomials(z)
        _, lowered, exponents = _create_monomial_table(len(z), basis.degree)
        partials = np.zeros(lowered.shape)
        # Monomials without a variable all write zero to its constant term.
        partials[np.arange(len(z))[:, None], lowered[:, -size:]] = (
            exponents[:, -size:] * self.coefficients
        )
        gradient = np.zeros(x.shape)
        gradient[basis.indices] = slope * (partials @ monomials)
        return self.coefficients @ monomials[-size:], gradient


def create_basis(
    x: Array, indices: Array, min_degree: int, degree: int
) -> MonomialBasis:
    """Return a basis that is scaled to the samples x, without their outliers."""
    scale = np.quantile(np.abs(x[indices]), 0.99, axis=1)
    return MonomialBasis(indices, scale, min_degree, degree)


def count_monomials(variable_count: int, min_degree: int, degree: int) -> int:
    """Return the number of monomials with a degree from `min_degree` to `degree`."""
    total = math.comb(variable_count + degree, variable_count)
    return total - math.comb(variable_count + min_degree - 1, variable_count)


def find_max_degree(variable_count: int, min_degree: int) -> int:
    """Return the highest affordable degree; it covers an odd and an even one."""
    degrees = range(min_degree + 2, _MAX_DEGREE + 1)
    return (
        min_degree
        + 1
        + sum(
            count_monomials(variable_count, min_degree, degree) <= _MAX_TERMS
            for degree in degrees
        )
    )


@cache
def _create_monomial_table(
    variable_count: int, degree: int
) -> tuple[list[tuple[slice, Array, Array]], Array, Array]:
    """Index the monomials.

    Returns, for each degree, its rows with the parent row and the variable whose
    product each is. Then, with shape (variables, monomials), the row of each monomial
    divided by each variable, and the exponent of that variable.
    """
    variables = range(variable_count)
    rows: dict[tuple[int, ...], int] = {(): 0}
    blocks = []
    for order in range(1, degree + 1):
        terms = list(itertools.combinations_with_replacement(variables, order))
        parents = np.array([rows[term[:-1]] for term in terms])
        block = slice(len(rows), len(rows) + len(terms))
        blocks.append((block, parents, np.array([term[-1] for term in terms])))
        rows.update(zip(terms, itertools.count(len(rows))))
    lowered = np.zeros((variable_count, len(rows)), int)
    exponents = np.zeros(lowered.shape)
    for term, row in rows.items():
        for position, variable in enumerate(term):
            lowered[variable, row] = rows[term[:position] + term[position + 1 :]]
            exponents[variable, row] += 1
    return blocks, lowered, exponents
