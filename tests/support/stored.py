"""One small result of each kind. Run as a module, it writes the stored files.

The files of a released format version are never rewritten: later releases must
load them as they are. A new version gets a new directory.
"""

import json
from pathlib import Path

import control as ct
import numpy as np

import control_gpi as gpi
from tests.support.plants import SERVO, TwoMassPlant, simulate_log

STORED_DIRECTORY = Path(__file__).parents[1] / "results" / "format_1"


def create_log(output_count):
    A, B = np.array([[0, 1], [-2, -1]]), np.array([[0], [1]])
    t, x, u = simulate_log(np.random.default_rng(0), A, B, 300, 0.1, 0.01, dwell=8)
    return gpi.Trajectory(t, x[:output_count] + 3, u, inputs="force (N)")


def learn_cubic_policy():
    cubic = ct.nlsys(lambda t, x, u, _: x**3 + u, states=1, inputs=1)
    return gpi.learn_policy(cubic, 1, 1, (-1, 1), vectorized=True)


KINDS = {
    "continuous": lambda: gpi.lqr_gpi(SERVO, 1, 1, integral_action=[1, 0]),
    "digital": lambda: gpi.lqr_gpi(
        0, [1, 2], 1, 1, dt=0.1, delay=0.15, control_indices=[1]
    ),
    "discrete": lambda: gpi.dlqr_gpi(2, 1, 1, 1),
    "stopped": lambda: gpi.lqr_gpi(1, 1, 1, 1, iterations=2),
    "plant": lambda: gpi.lqr_gpi(TwoMassPlant(), 1, 1),
    "log": lambda: gpi.lqr_gpi(create_log(2), 1, 1),
    "identified_model": lambda: gpi.identify_model(create_log(1)),
    "lqg": lambda: gpi.lqg_gpi(create_log(1), 1, 1, integral_action=True),
    "lqg_model": lambda: gpi.lqg_gpi(SERVO[0, 0], 1, 1, QN=1, RN=0.01),
    "policy": learn_cubic_policy,
    "batch": lambda: gpi.lqr_gpi_batch([[1]], [[[1]], [[0]]], 3, 1),
}


def create_result(kind):
    return KINDS[kind]()


def get_outputs(result):
    """Return numbers that show what the result does when it is used."""
    if isinstance(result, gpi.BatchResult):
        return result.K[result.converged].ravel()
    if isinstance(result, gpi.IdentifiedModel):
        system = result.system
    elif not result.converged:
        return result.history.K.ravel()
    else:
        system = result.controller()
    state, signals = (
        np.linspace(0.1, 0.2, system.nstates or 0),
        np.linspace(0.3, 0.5, system.ninputs),
    )
    update = system.dynamics(0, state, signals) if system.nstates else []
    return np.append(update, system.output(0, state, signals))


if __name__ == "__main__":
    STORED_DIRECTORY.mkdir()
    results = {kind: create_result(kind) for kind in KINDS}
    for kind, result in results.items():
        gpi.save_result(result, STORED_DIRECTORY / f"{kind}.npz")
    outputs = {kind: get_outputs(result).tolist() for kind, result in results.items()}
    (STORED_DIRECTORY / "outputs.json").write_text(json.dumps(outputs, indent=1) + "\n")
