"""A noise spectrum, and the white noise at the inputs and outputs nearest to it."""

import math
from dataclasses import dataclass, replace

import numpy as np
lazy import scipy.optimize

from ..linalg.arrays import Array
from .innovations import InnovationsModel

# Half of the frequencies are spaced evenly and half geometrically.
_FREQUENCY_COUNT = 300
# A log resolves the noise spectrum down to the frequency with this many cycles in it.
_MIN_CYCLE_COUNT = 4
# A fitted variance stays within this factor of its start.
_MAX_VARIANCE_RATIO = 1e8


@dataclass(frozen=True, eq=False)
class NoiseSpectrum:
    """Frequency responses on a grid from the lowest frequency of a log to Nyquist's."""

    cycle_counts: Array
    """The frequencies, as cycles within the log."""
    response: Array
    """G, from the inputs to the outputs, (frequencies, p, m)."""
    density: Array
    """Φ, the spectrum of the noise at the outputs, (frequencies, p, p)."""

    @classmethod
    def from_model(
        cls, model: InnovationsModel, duration: float, sensor_noise: Array
    ) -> NoiseSpectrum:
        """Evaluate a model with more white sensor noise, for a log of that duration."""
        p, highest = len(model.C), 0.499 * duration / model.period
        ends = min(_MIN_CYCLE_COUNT, highest / 10), highest, _FREQUENCY_COUNT // 2
        cycles = np.union1d(np.geomspace(*ends), np.linspace(*ends))
        noise_path = replace(model, B=model.L, D=np.eye(p), delay_samples=np.zeros(p))
        G, H = (
            each.compute_frequency_response(math.tau * cycles / duration)
            for each in (model, noise_path)
        )
        return cls(
            cycles, G, H @ model.innovation_covariance @ H.conj().mT + sensor_noise
        )

    def compute_input_information(self, density: Array) -> Array:
        """Return g*Φ⁻¹g for each input's response g, as (frequencies, m)."""
        G = self.response
        return (G.conj() * np.linalg.solve(density, G)).real.sum(axis=1)

    def compute_white_density(self, variances: Array) -> Array:
        """Return GWG* + V, for the variances [diag(W), diag(V)]."""
        ports = self._get_ports()
        return ports * variances @ ports.conj().mT

    def fit_white_noise(self, start: Array) -> tuple[Array, float]:
        """Return the variances at the inputs and the outputs that explain Φ best.

        Also return the deviance that they lose, in the likelihood of Whittle (1953).
        """
        ports, p = self._get_ports(), self.density.shape[-1]
        weights = 2 * np.gradient(self.cycle_counts)
        # In these coordinates Φ is the identity.
        ports = np.linalg.solve(np.linalg.cholesky(self.density), ports)

        def compute_deviance(logarithms: Array) -> tuple[float, Array]:
            scaled = ports * np.sqrt(start * np.exp(logarithms))
            _, values, right = np.linalg.svd(scaled, full_matrices=False)
            losses = np.sum(values**-2 + 2 * np.log(values), axis=1) - p
            slopes = np.einsum("fi,fij->fj", 1 - values**-2, np.abs(right) ** 2)
            return weights @ losses, weights @ slopes

        bound = math.log(_MAX_VARIANCE_RATIO)
        solution = scipy.optimize.minimize(
            compute_deviance,
            np.zeros(len(start)),
            jac=True,
            bounds=[(-bound, bound)] * len(start),
            options={"gtol": 1e-3},
        )
        return start * np.exp(solution.x), float(solution.fun)

    def _get_ports(self) -> Array:
        """Return [G I], from noise at the inputs and the outputs to the outputs."""
        identity = np.broadcast_to(np.eye(self.density.shape[-1]), self.density.shape)
        return np.concatenate([self.response, identity], axis=-1)
