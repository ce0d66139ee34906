"""The controller and the closed loop of a state-feedback gain, as linear systems."""

import control as ct
import numpy as np

from ..linalg.arrays import Array
from ..problems.controller import LinearController
from ..problems.design import create_design
from ..problems.labels import create_default_labels
from ..problems.model import Model
from ..problems.sampled import discretize_zoh
from ..problems.specification import Specification
from ..problems.systems import create_state_space


def create_reference_labels(specification: Specification) -> list[str]:
    """Return the names of x_d and u_d, as create_statefbk_iosystem gives them."""
    n, m = len(specification.state_labels), len(specification.input_labels)
    return create_default_labels("xd", n) + create_default_labels("ud", m)


def create_transit_input_matrix(specification: Specification) -> Array:
    """Return how the commanded input enters the controller's own state."""
    (n, m), labels = specification.cost.N.shape, specification.gain_labels
    matrix = np.zeros((len(labels) - len(specification.state_labels), m))
    if len(labels) > n:
        matrix[-m:] = np.eye(m)
    return matrix


def create_control_law(specification: Specification, K: Array) -> LinearController:
    """Return u = u_d − K(x − x_d), with the inputs [x_d; u_d; x].

    Its states are the integrators and the inputs in transit, which K takes as
    deviations from u_d.
    """
    n, m = len(specification.state_labels), len(K)
    integrator_count = len(specification.cost.Q) - n
    state_count = K.shape[1] - n
    A, B = np.zeros((state_count, state_count)), np.zeros((state_count, 2 * n + m))
    if specification.integrator_matrix is not None:
        C = specification.integrator_step * specification.integrator_matrix
        A[:integrator_count, :integrator_count] = np.eye(len(C)) * bool(
            specification.dt
        )
        B[:integrator_count, :n], B[:integrator_count, -n:] = -C, C
    A[integrator_count:, integrator_count:] = np.eye(
        state_count - integrator_count, k=m
    )
    transit_gain = K[:, n + integrator_count :].reshape(m, -1, m).sum(axis=1)
    D = np.hstack([K[:, :n], np.eye(m) + transit_gain, -K[:, :n]])
    to_transit = create_transit_input_matrix(specification)
    return LinearController(
        A - to_transit @ K[:, n:], B + to_transit @ D, -K[:, n:], D, specification.dt
    )


def create_closed_loop(
    model: Model, specification: Specification, K: Array
) -> ct.StateSpace:
    """Return the loop from x_d, u_d and any disturbances to the outputs and inputs."""
    (n, m), state_count = model.B.shape, K.shape[1]
    design, law = (
        create_design(model, specification),
        create_control_law(specification, K),
    )
    A = design.A - design.problem.B @ K + np.eye(state_count) * bool(specification.dt)
    feedforward = law.D[:, :-n]
    B = np.vstack([design.problem.B[:n] @ feedforward, law.B[:, :-n]])
    # The input that acts at a sample instant is the oldest one in transit.
    acting = np.hstack([-K, feedforward])
    if specification.transit_count:
        acting = np.eye(m, acting.shape[1], len(specification.cost.Q))
    outputs = model.outputs
    rows = np.pad(outputs.C, ((0, 0), (0, acting.shape[1] - n))) + outputs.D @ acting
    C, D = np.hsplit(np.vstack([rows, np.hstack([-K, feedforward])]), [state_count])
    inputs = create_reference_labels(specification)
    if (other := model.disturbances) is not None:
        G = other.B
        if specification.dt and not model.dt:
            G = discretize_zoh(model.A, other.B, specification.dt)[1]
        B = np.hstack([B, np.pad(G, ((0, state_count - n), (0, 0)))])
        D = np.hstack([D, np.pad(other.D, ((0, m), (0, 0)))])
        inputs += other.labels
    return create_state_space(
        (A, B, C, D),
        specification.dt,
        [*model.state_labels, *specification.gain_labels[n:]],
        inputs,
        [*outputs.labels, *model.input_labels],
        "estimated closed loop" if model.is_estimated else None,
    )
