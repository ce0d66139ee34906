"""Friction and mild nonlinearity: which term to fit, and what error remains."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtri

from ..data.samples import Samples
from ..linalg.arrays import Array
from .predictor import Prediction
from .refinement import SIGNIFICANCE, Fit, select_free_entries, solve_information
from .structure import Term, convert_parameters, create_regression, list_terms

# Beyond this many added parameters, the test would take longer than the fit.
_MAX_TESTED_PARAMETERS = 1000
# Terms only approximate a nonlinearity, so omitting them is within 3 standard errors.
_CORRECTION_ERROR = 1 / 3


@dataclass(frozen=True, eq=False)
class TermTest:
    """The term that would improve a fit most."""

    term: Term
    statistic: float
    """The deviance that it would gain."""
    is_significant: bool
    change: Array
    """How it would change the columns of θ for the states and the inputs."""


def find_best_term(samples: Samples, origin: Array, fit: Fit) -> TermTest | None:
    """Compare the terms that a fit lacks by a score test (Rao, 1948)."""
    old, p = fit.structure, len(fit.covariance)
    n, m = old.order, len(old.timing)
    terms = [term for term in list_terms(p, m) if term not in old.terms]
    if old.plant_order <= p:
        # Where the state is measured, a velocity is among the signals.
        terms = [term for term in terms if term[0] != "direction"]
    if fit.is_exact or n * len(terms) > _MAX_TESTED_PARAMETERS:
        return None
    structure = replace(old, terms=(*terms, *old.terms))
    theta = convert_parameters(fit.theta, old, structure)
    theta[:, -p:] = fit.theta[:, -p:]
    data = create_regression(samples, structure, origin)
    prediction = Prediction(theta, n, data, fit.covariance, True)
    is_free = select_free_entries(theta, structure)
    index = np.cumsum(is_free).reshape(is_free.shape) - 1
    added = index[: old.plant_order, n + m : n + m + len(terms)].T
    kept = np.setdiff1d(index[is_free], added)
    information = prediction.compute_information(is_free)
    gradient = prediction.compute_gradient()[is_free]
    if not np.isfinite(information).all():
        return None
    cross = information[added[..., None], kept]
    solved = solve_information(
        information[np.ix_(kept, kept)], cross.reshape(-1, len(kept))
    )
    solved = solved.reshape(cross.shape)
    own = information[added[..., None], added[:, None]]
    own = own * (1 + 1e-6 * np.eye(old.plant_order)) - solved @ cross.mT
    scores = gradient[added] - solved @ gradient[kept]
    steps = np.matvec(np.linalg.pinv(own), scores)
    best = int(np.vecdot(scores, steps).argmax())
    change, statistic = np.zeros(theta.shape), float(scores[best] @ steps[best])
    change.flat[np.flatnonzero(is_free)[kept]] = steps[best] @ solved[best]
    is_significant = statistic > chdtri(old.plant_order, SIGNIFICANCE / len(terms))
    return TermTest(terms[best], statistic, is_significant, change[:, : n + m])


def estimate_nonlinear_errors(fit: Fit, test: TermTest | None) -> Array:
    """Return systematic errors of θ's columns for the states and the inputs.

    They are a part of the correction that the fitted terms made, and the whole
    correction that the next term would make if the plant is known to be nonlinear.
    """
    n, m, count = (
        fit.structure.order,
        len(fit.structure.timing),
        len(fit.structure.terms),
    )
    errors = [test.change] if test and (test.is_significant or count) else []
    if count:
        columns = np.arange(n + m + count)
        factor = fit.compute_covariance_factor(np.arange(len(fit.theta)), columns)
        changes = factor[..., n + m :].reshape(len(factor), -1)
        normals = np.linalg.lstsq(changes.T, fit.theta[:, columns[n + m :]].ravel())[0]
        errors.append(
            _CORRECTION_ERROR * np.tensordot(normals, factor[..., : n + m], 1)
        )
    return np.reshape(errors, (-1, len(fit.theta), n + m))
