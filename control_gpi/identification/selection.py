"""Choose the order, the dead times and the other structure of the model.

A local search minimizes the Bayesian information criterion (BIC; Schwarz, 1978).
"""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
from scipy.special import chdtri

from ..data.samples import Samples
from ..linalg.arrays import Array
from .causality import Causality
from .disturbances import separate_disturbance_modes
from .nonlinearity import find_best_term
from .predictor import Prediction
from .reduction import has_slow_subspace
from .refinement import (
    SIGNIFICANCE,
    Fit,
    refine_model,
)
from .residuals import check_residuals, is_white
from .structure import (
    Regression,
    Structure,
    convert_parameters,
    create_regression,
    split_parameters,
)
from .subspace import (
    StateEstimates,
    create_stable_prediction,
    create_start,
    estimate_delays,
    estimate_states,
    extend_states,
    rank_states,
)

MAX_HIDDEN_STATES = 12
_MAX_TERM_COUNT = 4
# Past this difference in BIC, a candidate has under 1% of the winner's probability.
NEIGHBOR_MARGIN = 2 * math.log(100)
# Candidates are compared at a deviance that is this close to its minimum.
_SEARCH_TOLERANCE = 2.0
# With more parameters, one iteration takes about a second. Such a model is compared
# with others only if its residuals call for it.
_LARGE_PARAMETER_COUNT = 500


class StructureSearch:
    """Fits candidate structures to one set of samples, and keeps every fit.

    `order` and `timing` fix those choices, or are None.
    """

    def __init__(
        self,
        samples: Samples,
        origin: Array,
        order: int | None,
        timing: tuple[int, ...] | None,
        report_progress: Callable[[], object],
    ) -> None:
        self._samples, self._origin = samples, origin
        self._order, self._timing = order, timing
        self._report_progress = report_progress
        self._p, self._m = samples.y.shape[1], samples.u.shape[1]
        self._value_count = int(samples.is_observed.sum())
        self._penalty = math.log(self._value_count / self._p)
        self._max_order = self._p + MAX_HIDDEN_STATES
        self._attempts: set[tuple[Structure, Structure | None]] = set()
        self._is_uneven = bool(np.abs(samples.step - 1).max() > 1e-12)
        self._get_state_fit = lru_cache(1)(self._fit_state_model)
        self.test_terms = lru_cache(1)(partial(find_best_term, samples, origin))
        self._get_regression = lru_cache(4)(self._create_regression)
        self._get_states = lru_cache(2)(self._estimate_states)
        self._get_extended_states = lru_cache(2)(self._extend_states)
        self._causality = Causality.from_data(
            samples, self.get_regression(Structure(1, (0,) * self._m))
        )
        self.fits: dict[Structure, Fit] = {}
        self.best: Fit | None = None

    def get_regression(self, structure: Structure) -> Regression:
        """Return the regressors of a structure."""
        return self._get_regression(_remove_order(structure))

    def create_prediction(self, fit: Fit) -> Prediction:
        """Return the innovations of a fit."""
        data = self.get_regression(fit.structure)
        return Prediction(fit.theta, fit.structure.order, data, fit.covariance, True)

    def compute_criterion(self, fit: Fit) -> float:
        """Return the BIC of a fit."""
        return fit.deviance * self._value_count + self._compute_penalty(fit.structure)

    def select_structure(self, has_offset: bool, starts_at_rest: bool) -> Fit | None:
        """Return the fit with the lowest BIC that the search finds."""
        timing = self._timing or (0,) * self._m
        start = Structure(
            self._order or self._p,
            timing,
            int(has_offset),
            starts_at_rest=starts_at_rest,
        )
        data = self.get_regression(start)
        if self._timing is None:
            lead = self._causality.free_lead
            shifted = self.get_regression(replace(start, timing=(-2 * lead,) * self._m))
            timing = tuple((2 * (estimate_delays(shifted, self._m) - lead)).tolist())
        is_complete = data.observed_fraction.min() == 1
        if self._is_uneven or data.input_change is not None or not is_complete:
            # The subspace estimate ignores these, and the derivatives for them are
            # most accurate with a low gain.
            self._try_structure(
                replace(start, has_kalman_gain=False, uses_timestamps=self._is_uneven)
            )
        starts = [
            self._scan_orders(replace(start, timing=x)) for x in {timing, start.timing}
        ]
        for score, structure in sorted(filter(None, starts), key=lambda pair: pair[0]):
            if structure.count_parameters(self._p) > _LARGE_PARAMETER_COUNT:
                # Without L, an iteration costs a third as much.
                self._try_structure(
                    replace(structure, has_kalman_gain=False), limit=score
                )
            if self._is_final():
                break
            self._try_structure(structure)
        if self.best is None:
            self._try_structure(start)
        previous = None
        while self.best is not previous:
            previous = self.best
            for structure, parent in self._generate_moves():
                self._try_structure(structure, parent)
        return self.best

    def list_neighbors(self) -> list[tuple[Fit, float]]:
        """Return the converged fits other than the best, with their relative odds.

        Every dead time is equally likely here, though the search prefers none.
        """
        assert self.best is not None
        fits = [fit for fit in self.fits.values() if fit.information is not None]
        scores = {
            fit: self.compute_criterion(fit)
            - self._compute_delay_penalty(fit.structure)
            for fit in fits
        }
        return [
            (fit, math.exp(min(scores[self.best] - scores[fit], 0) / 2))
            for fit in fits
            if fit is not self.best
            and scores[fit] < scores[self.best] + NEIGHBOR_MARGIN
            and not self.best.is_exact
        ]

    def restrict_fit(self, fit: Fit, is_center_at_rest: bool) -> Fit:
        """Converge, without an offset if a likelihood-ratio test accepts the center."""
        if is_center_at_rest and fit.structure.offset_count == 1:
            structure = replace(fit.structure, offset_count=0)
            target = fit.deviance + chdtri(self._p, SIGNIFICANCE) / self._value_count
            if start := self._create_start(structure, fit):
                restricted = refine_model(structure, start, target)
                if restricted.deviance < target and self._is_plausible(restricted):
                    return restricted
        converged = refine_model(fit.structure, self.create_prediction(fit))
        return converged if self._is_plausible(converged) else fit

    def has_state_model(self, fit: Fit) -> bool:
        """Tell whether a fit reduces to a model whose state is the outputs."""
        A, _, _, C, _ = split_parameters(fit.theta, fit.structure.order)
        n = fit.structure.plant_order
        return has_slow_subspace(A[:n, :n], C[:, :n])

    def fit_state_model(self, structure: Structure) -> Fit | None:
        """Fit one state per output, however poorly that explains the data."""
        return self._get_state_fit(replace(_remove_order(structure), order=self._p))

    def _fit_state_model(self, structure: Structure) -> Fit | None:
        start = self._create_start(structure, None)
        if start is None:
            return None
        fit = refine_model(structure, start, tolerance=_SEARCH_TOLERANCE)
        return None if fit.information is None else fit

    def _generate_moves(self) -> Iterator[tuple[Structure, Fit | None]]:
        """Yield neighbours of the current best, with the fit to start each from."""

        def move(is_warm: bool, **change: object) -> tuple[Structure, Fit | None]:
            assert self.best is not None
            if "order" in change:
                # A subspace estimate of noisy data is too coarse to simulate without L.
                has_gain = self.best.structure.has_kalman_gain or not self.best.is_exact
                change = {"has_kalman_gain": has_gain, "disturbance_order": 0} | change
            if "timing" in change:
                change = {"is_hold_swapped": False} | change
            structure = replace(self.best.structure, **change)  # type: ignore[arg-type]
            return structure, self.best if is_warm else None

        def shift_timing(change: Array) -> tuple[int, ...]:
            assert self.best is not None
            return tuple((self.best.structure.timing + change).tolist())

        if self.best is None:
            return
        if self._is_uneven:
            yield move(True, uses_timestamps=not self.best.structure.uses_timestamps)
        if self._is_final():
            return
        yield move(True, has_kalman_gain=not self.best.structure.has_kalman_gain)
        if np.abs(self.best.structure.timing).max() <= 2:
            # The wrong hold looks like up to a sample of lead or lag.
            is_swapped = not self.best.structure.is_hold_swapped
            timing = self._timing or (0,) * self._m
            yield move(True, is_hold_swapped=is_swapped, timing=timing)
        every_input = np.ones(self._m, int)
        if self._timing is None:
            yield move(True, timing=(0,) * self._m)
            directions = [
                every_input,
                *np.eye(self._m, dtype=int)[: self._m * (self._m > 1)],
            ]
            for direction in directions:
                for size in 2, -2, 1, -1:
                    previous = None
                    while self.best is not previous:
                        previous = self.best
                        yield move(True, timing=shift_timing(size * direction))
        if self.best.structure.offset_count == 1:
            yield move(True, offset_count=int(self._samples.log_index.max()) + 1)
        if self._order is None:
            yield move(False, order=self._p)
            previous = None
            while self.best is not previous:
                previous = self.best
                yield move(True, order=self.best.structure.order - 1)
                if separated := separate_disturbance_modes(self.best):
                    yield separated.structure, separated
                for change, is_noise in itertools.product((1, 2), (True, False)):
                    old = self.best.structure
                    if old.has_kalman_gain or not is_noise:
                        count = (old.disturbance_order + change) * is_noise
                        yield move(
                            True, order=old.order + change, disturbance_order=count
                        )
        if self._order is None and not self.has_state_model(self.best):
            # The added modes may be a load, which mixes with the plant's own modes.
            old = self.best.structure
            if old.has_kalman_gain and (fit := self.fit_state_model(old)):
                yield replace(old, disturbance_order=max(old.order - self._p, 0)), fit
        if self._order is None and self._timing is None:
            # A fast lag and a dead time explain the same phase.
            for change, size in (-self._m, 1), (-self._m, 2), (1, -2), (2, -2):
                timing = shift_timing(size * every_input)
                if min(timing) >= -1:
                    yield move(
                        False, order=self.best.structure.order + change, timing=timing
                    )
            for direction in directions[1:] * (
                self.best.structure.plant_order > self._p
            ):
                order = self.best.structure.order - 1
                yield move(False, order=order, timing=shift_timing(2 * direction))
        for term in self.best.structure.terms:
            others = tuple(each for each in self.best.structure.terms if each != term)
            yield move(True, terms=others)
        terms = self.best.structure.terms
        test = self.test_terms(self.best) if len(terms) < _MAX_TERM_COUNT else None
        if test and test.statistic > 2 * self.best.structure.order * self._penalty:
            yield move(True, terms=(*terms, test.term))

    def _is_final(self) -> bool:
        """Tell whether the best fit is large, and its residuals call for no other."""
        if self.best is None or self.best.is_free.sum() <= _LARGE_PARAMETER_COUNT:
            return False
        prediction = self.create_prediction(self.best)
        test = check_residuals(prediction, self._m, self._origin)
        return test.inflation_factor == 1 and is_white(prediction)

    def _try_structure(
        self, structure: Structure, parent: Fit | None = None, limit: float = math.inf
    ) -> None:
        """Fit a structure, from a parent fit or else from a subspace estimate.

        It becomes the best if its BIC is below the best's or, with no best, `limit`.
        """
        attempt, best = (structure, parent.structure if parent else None), self.best
        if attempt in self._attempts or not self._is_admissible(structure):
            return
        self._attempts.add(attempt)
        self._report_progress()
        if (start := self._create_start(structure, parent)) is None:
            return
        limit = self.compute_criterion(best) if best else limit
        target = limit + NEIGHBOR_MARGIN - self._compute_penalty(structure)
        target += self._compute_delay_penalty(structure)
        fit = refine_model(
            structure, start, target / self._value_count, _SEARCH_TOLERANCE
        )
        if best and not self._causality.is_lead_supported(fit, best):
            return
        if fit.information is not None and not self._is_plausible(fit):
            if self.compute_criterion(fit) < limit:
                # The rest of the model may be an improvement.
                order = structure.order - 1
                reduced = replace(
                    structure, order=order, disturbance_order=0, has_kalman_gain=True
                )
                self._try_structure(reduced, fit)
            return
        if structure not in self.fits or fit.deviance < self.fits[structure].deviance:
            self.fits[structure] = fit
        if fit.information is not None and self.compute_criterion(fit) < limit:
            self.best = self.fits[structure] = fit

    def _is_plausible(self, fit: Fit) -> bool:
        """Tell whether a fit has converged, with no spurious unstable mode."""
        n = fit.structure.order
        if fit.information is None:
            return False
        if self._order or np.abs(np.linalg.eigvals(fit.theta[:n, :n])).max() <= 1:
            return True
        prediction = self.create_prediction(fit)
        return not self._causality.has_spurious_instability(prediction, fit.structure)

    def _is_admissible(self, structure: Structure) -> bool:
        best = self.best
        if best is None or structure.order < 1:
            return structure.order >= 1
        is_simpler = self._compute_penalty(structure) < self._compute_penalty(
            best.structure
        )
        return (
            structure != best.structure
            and (is_simpler or not best.is_exact)
            and structure.order <= (self._order or self._max_order)
            and not (structure.is_hold_swapped and any(structure.timing))
            and self._causality.is_lead_admissible(structure, self._p)
            and 2 * structure.count_parameters(self._p)
            < self.get_regression(structure).is_observed.sum()
        )

    def _scan_orders(self, structure: Structure) -> tuple[float, Structure] | None:
        """Return the order whose subspace estimate has the lowest BIC, and that BIC."""
        best = None
        is_large = structure.count_parameters(self._p) > _LARGE_PARAMETER_COUNT
        last = structure.order if self._order or is_large else self._max_order
        for order in range(structure.order, last + 1):
            candidate = replace(structure, order=order)
            is_too_large = 2 * candidate.count_parameters(self._p) > self._value_count
            if best and (order > best[1].order + 2 or is_too_large):
                break
            if start := self._create_start(candidate, None):
                deviance = start.deviance / start.data.is_observed.sum()
                score = deviance * self._value_count + self._compute_penalty(candidate)
                if best is None or score < best[0]:
                    best = score, candidate
        return best

    def _compute_penalty(self, structure: Structure) -> float:
        """Return the BIC penalty.

        Missed process noise would understate the errors, so L need only be significant.
        """
        # Lead and nonlinear terms can imitate a noise model, so they cost more.
        choices = structure.is_hold_swapped + structure.uses_timestamps
        choices += max(-min(structure.timing), 0) + structure.order * len(
            structure.terms
        )
        gain_count = structure.order * self._p * structure.has_kalman_gain
        return (
            self._penalty * (structure.count_parameters(self._p) - gain_count + choices)
            + (chdtri(gain_count, SIGNIFICANCE) if gain_count else 0)
            + self._compute_delay_penalty(structure)
        )

    def _compute_delay_penalty(self, structure: Structure) -> float:
        return self._penalty * len(set(structure.timing) - {0})

    def _create_regression(self, structure: Structure) -> Regression:
        return create_regression(self._samples, structure, self._origin)

    def _estimate_states(self, structure: Structure) -> StateEstimates:
        return estimate_states(self.get_regression(structure), structure)

    def _extend_states(self, fit: Fit, is_noise: bool) -> StateEstimates:
        return extend_states(self.create_prediction(fit), fit.structure, is_noise)

    def _create_start(
        self, structure: Structure, parent: Fit | None
    ) -> Prediction | None:
        """Start from a parent fit, or without one from the subspace estimate."""
        data = self.get_regression(structure)
        if parent is None:
            states = self._get_states(_remove_order(structure))
        elif structure.order > parent.structure.order:
            states = self._get_extended_states(parent, structure.disturbance_order > 0)
        elif structure.order < parent.structure.order:
            states = rank_states(self.create_prediction(parent))
        else:
            theta = convert_parameters(parent.theta, parent.structure, structure)
            return create_stable_prediction(theta, structure, data, parent.covariance)
        return create_start(states, structure, data)


def _remove_order(structure: Structure) -> Structure:
    """Return the part of a structure that determines its regressors."""
    return replace(structure, order=1, disturbance_order=0, has_kalman_gain=True)
