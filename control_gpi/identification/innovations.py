"""A discrete innovations model with dead time, as plain arrays."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..linalg.arrays import Array
from ..problems.validation import check_size_limit
from .intervals import compute_fractional_maps

MAX_DELAY_STATES = 500


@dataclass(frozen=True, eq=False)
class InnovationsModel:
    """x⁺ = Ax + Bv + Le and y = Cx + Dv + e, with v_j[k] = u_j[k − delay_samples[j]].

    y and u are deviations from the operating point, in the user's units, and e is
    white. A, B, C and D may have one leading axis, for a stack of models.

    Attributes
    ----------
    A, B, C, D, L : ndarray
        For n states, m inputs and p outputs. L, of shape (n, p), is the Kalman gain
        of the predictor. It is zero where the log shows sensor noise alone.
    innovation_covariance : ndarray
        The covariance of e, (p, p).
    delay_samples : ndarray
        The whole delay of each input. With D, it represents fractional dead times.
    period : float
        The time between samples.
    disturbance_order : int
        How many of the last states no input reaches. They are stable, and model
        coloured noise, drift and loads.
    """

    A: Array
    B: Array
    C: Array
    D: Array
    L: Array
    innovation_covariance: Array
    delay_samples: Array
    period: float
    disturbance_order: int = 0

    def remove_disturbance_states(self) -> InnovationsModel:
        """Return the model without the states that no input reaches."""
        kept = slice(len(self.L) - self.disturbance_order)
        return replace(
            self,
            A=self.A[..., kept, kept],
            B=self.B[..., kept, :],
            C=self.C[..., kept],
            L=self.L[kept],
            disturbance_order=0,
        )

    def estimate_lead_fraction(self) -> Array:
        """Return D/CB of each input: the fraction of a sample that it acts early."""
        first = self.C @ self.B
        weighted = first / self.innovation_covariance.diagonal()[:, None]
        axes = tuple(range(first.ndim - 1))
        ratio = np.sum(weighted * self.D, axes) / (
            np.sum(weighted * first, axes) + 1e-300
        )
        return ratio.clip(0, 1)

    def absorb_delay(
        self, period: float | None = None, extra_delay: float | Array = 0.0
    ) -> InnovationsModel:
        """Return the model with the inputs in transit as its first states.

        Parameters
        ----------
        period : float, optional
            The period for which the inputs are held; the model's own by default. At
            another period, L is scaled to keep the process noise per unit of time.
        extra_delay : float or ndarray, optional
            More dead time on every input or on each, in time units.

        Returns
        -------
        InnovationsModel
            With no delay. Its states are u_j[k − 1], u_j[k − 2], ... for each input
            in turn, and then the states of this model.
        """
        period = period or self.period
        ratio, (n, m) = period / self.period, self.B.shape[-2:]
        B, D, delays = self.B, self.D, self.delay_samples
        if ratio < 1 - 1e-6:
            # Between samples, the feedthrough of a delayed input is really less delay.
            fraction = self.estimate_lead_fraction() * (delays > 0)
            moved = B * fraction
            B, D, delays = (
                B + moved - self.A @ moved,
                D - self.C @ moved,
                delays - fraction,
            )
        delays = (delays * self.period + extra_delay) / period
        counts = np.ceil(delays - 1e-6).astype(int)
        check_size_limit(
            counts.sum(), MAX_DELAY_STATES, "delayed input samples", "Use a longer dt."
        )
        maps = np.concatenate([self.A, B], axis=-1)
        if not math.isclose(ratio, 1):
            maps = compute_fractional_maps(self.A, B, ratio)
        d, stack = counts.sum(), self.A.shape[:-2]
        # The columns are the inputs in transit, the states, and the present inputs.
        system = np.zeros((*stack, d + n + self.C.shape[-2], d + n + m))
        states = slice(d, d + n)
        system[..., states, states] = maps[..., :n]
        system[..., d + n :, states] = self.C
        for j, (count, delay) in enumerate(zip(counts, delays, strict=True)):
            columns = [d + n + j, *(counts[:j].sum() + np.arange(count))]
            system[..., columns[1:], columns[:-1]] = 1
            system[..., states, columns[-1]] = maps[..., n + j]
            system[..., d + n :, columns[-1]] = D[..., j]
            if count - delay > 1e-6:
                # The next input acts for the last part of the period.
                step = (count - delay) * ratio
                newer = compute_fractional_maps(self.A, B, step)[..., n + j]
                system[..., states, columns[-2]] += newer
                system[..., states, columns[-1]] -= newer
        top, bottom = system[..., : d + n, :], system[..., d + n :, :]
        return replace(
            self,
            A=top[..., : d + n],
            B=top[..., d + n :],
            C=bottom[..., : d + n],
            D=bottom[..., d + n :],
            L=np.pad(self.L * math.sqrt(ratio), ((d, 0), (0, 0))),
            delay_samples=np.zeros(m, int),
            period=period,
        )

    def compute_frequency_response(self, frequencies: Array) -> Array:
        """Return the response from u to y at frequencies in radians per unit of time,
        as (..., frequencies, p, m).
        """
        z = np.exp(1j * frequencies * self.period)[:, None, None]
        A, B, C, D = (X[..., None, :, :] for X in (self.A, self.B, self.C, self.D))
        response = C @ np.linalg.solve(z * np.eye(len(self.L)) - A, B) + D
        return response / z**self.delay_samples


@dataclass(frozen=True, eq=False)
class CandidateModel:
    """A model that fits the data, with its error and its probability.

    Attributes
    ----------
    nominal : InnovationsModel
        The estimate.
    covariance_factor : ndarray
        The error of [A B; C D], without the disturbance states, is the sum of these
        k matrices times independent standard normals.
    probability : float
        Its posterior probability among the candidates.
    """

    nominal: InnovationsModel
    covariance_factor: Array
    probability: float

    def perturb(self, normals: Array) -> InnovationsModel:
        """Return a stack of models, one for each row of normals (count, k)."""
        changes, model = np.tensordot(normals, self.covariance_factor, 1), self.nominal
        A, B, C, D = (
            np.tile(X, (len(normals), 1, 1))
            for X in (model.A, model.B, model.C, model.D)
        )
        n = len(model.A) - model.disturbance_order
        A[:, :n, :n] += changes[:, :n, :n]
        B[:, :n] += changes[:, :n, n:]
        C[..., :n] += changes[:, n:, :n]
        D += changes[:, n:, n:]
        return replace(model, A=A, B=B, C=C, D=D)
