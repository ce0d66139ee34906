"""A regulator and an observer as one controller, and its loop with a linear plant."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg

from ..linalg.arrays import Array
from ..linalg.margins import Margins, compute_input_margins
from .controller import LinearController
from .model import Model
from .output_feedback import DesignPlant, NoiseCovariances
from .output_specification import OutputSpecification
from .tracking import SteadyState


@dataclass(frozen=True, eq=False)
class Compensator:
    """The gains of u = F·y_d − K[x̂; z] − Ge, with the innovation e = y − Cx̂ − Du.

    The estimate follows x̂⁺ = Ax̂ + Bu + Le, or dx̂/dt likewise.
    """

    K: Array
    L: Array
    innovation_gain: Array
    """G. It is zero in continuous time, and where u acts on y within a sample."""
    feedforward: Array
    """F."""

    @classmethod
    def from_solutions(
        cls,
        plant: DesignPlant,
        specification: OutputSpecification,
        steady: SteadyState,
        noise: NoiseCovariances,
        regulator: tuple[Array, Array],
        observer: tuple[Array, Array],
    ) -> Compensator:
        """Combine the regulator's (K, P) and the observer's (L', error covariance)."""
        (K, P), (dual_gain, covariance) = regulator, observer
        model, indices, n = plant.model, plant.estimated_indices, len(plant.model.A)
        L = np.zeros(model.outputs.C.T.shape)
        L[indices] = dual_gain.T
        # The integrators have no equilibrium value of their own. The one that minimizes
        # the cost of a set-point step avoids the overshoot of a zero error integral.
        integrators = -np.linalg.solve(P[n:, n:], P[n:, :n] @ steady.states)
        feedforward = steady.inputs + K @ np.vstack([steady.states, integrators])

        G = np.zeros(model.outputs.D.T.shape)
        if model.dt and not model.outputs.D.any():
            # The newest measurement updates the expected present and next states.
            C = model.outputs.C[:, indices]
            update = np.linalg.solve(
                C @ covariance @ C.T + noise.sensor, C @ covariance
            )
            S = plant.integrator_step * specification.integrator_matrix
            gradient = model.B.T @ P[:n] @ np.vstack([L, S])
            gradient += (update @ plant.cost.N[indices]).T
            G = np.linalg.solve(
                plant.cost.R + model.B.T @ P[:n, :n] @ model.B, gradient
            )
        return cls(K, L, G, feedforward)

    def create_command_matrix(self, model: Model) -> Array:
        """Return how u enters the update of the controller's state [x̂; z]."""
        integrator_count = self.K.shape[1] - len(model.A)
        return np.pad(
            model.B - self.L @ model.outputs.D, ((0, integrator_count), (0, 0))
        )

    def create_control_law(
        self, plant: DesignPlant, specification: OutputSpecification
    ) -> LinearController:
        """Return the controller, with the state [x̂; z] and the input [y_d; y]."""
        model, L, G = plant.model, self.L, self.innovation_gain
        S = plant.integrator_step * specification.integrator_matrix
        C = np.pad(G @ model.outputs.C, ((0, 0), (0, len(S)))) - self.K
        D, command = (
            np.hstack([self.feedforward, -G]),
            self.create_command_matrix(model),
        )
        A = scipy.linalg.block_diag(
            model.A - L @ model.outputs.C, np.eye(len(S)) * bool(model.dt)
        )
        B = np.block([[0 * L, L], [-S, S]])
        return LinearController(A + command @ C, B + command @ D, C, D, model.dt)


@dataclass(frozen=True, eq=False)
class LinearLoop:
    """s⁺ = As + Bd and [y; u] = Cs + Dd, or ds/dt likewise, with s = [x; controller].

    y is free of sensor noise, and u is the controller's output.
    """

    A: Array
    B: Array
    C: Array
    D: Array


def extract_feedback(law: LinearController) -> LinearController:
    """Return the part of a law with the input [y_d; y] that acts on y."""
    p = law.B.shape[1] // 2
    return LinearController(law.A, law.B[:, p:], law.C, law.D[:, p:], law.dt)


def connect_loop(
    model: Model, law: LinearController, to_state: Array, to_output: Array
) -> LinearLoop:
    """Close the loop. Its input d is y_d, then disturbances w, then sensor noise.

    w adds to_state·w to the update of x, and to_output·w to y.
    """
    (n, m), p, outputs = model.B.shape, len(to_output), model.outputs
    sizes = [n, len(law.A), p, to_state.shape[1], p]
    x, state, set_point, w, v = np.split(np.eye(sum(sizes)), np.cumsum(sizes[:-1]))
    free_output = outputs.C @ x + to_output @ w
    u = np.linalg.solve(
        np.eye(m) - law.D[:, p:] @ outputs.D,
        law.C @ state + law.D @ np.vstack([set_point, free_output + v]),
    )
    y = free_output + outputs.D @ u
    updates = [
        model.A @ x + model.B @ u + to_state @ w,
        law.A @ state + law.B @ np.vstack([set_point, y + v]),
    ]
    A, B = np.hsplit(np.vstack(updates), [n + len(law.A)])
    return LinearLoop(A, B, *np.hsplit(np.vstack([y, u]), [len(A)]))


def compute_loop_margins(model: Model, law: LinearController) -> Margins:
    """Return the margins at each input of a law whose loop has no feedthrough."""
    p, m = model.outputs.D.shape
    loop = connect_loop(model, law, model.B, model.outputs.D)
    B, K = loop.B[:, p : p + m], -loop.C[p:]
    A = loop.A + B @ K - np.eye(len(B)) * bool(model.dt)
    return compute_input_margins(A, B, K, float(model.dt))
