"""The held-out simulation fit of identified models on measured logs."""

import itertools

import control as ct
import numpy as np

import control_gpi as gpi
from tests.support.measured_rigs import load_measured_rig

TRAINING_FRACTION = 0.7
# The best of N4SID, MOESP, CVA and PARSIM-K in SIPPY 1.0.1, each with its order by AIC.
SIPPY_FITS = {
    "hair_dryer": 86.44,
    "robot_arm": 97.55,
    "cd_arm": 72.91,
    "glass_furnace": 52.53,
    "flutter": -0.45,
    "heating": 61.32,
    "tclab": 7.21,
}


def compute_held_out_fit(name):
    """Return the model of a log's first part, and the fit of simulating the rest.

    The fit is 100·(1 − ‖y − ŷ‖/‖y − mean‖), averaged over the outputs, with the initial
    state fitted. The signals are standardized on the first part.
    """
    t, *signals = load_measured_rig(name)
    split = int(TRAINING_FRACTION * len(t))
    y, u = (((x.T - x[:, :split].mean(1)) / x[:, :split].std(1)) for x in signals)
    model = gpi.identify_model(
        gpi.Trajectory(np.arange(split), y[:split].T, u[:split].T)
    )
    system, point = model.system, model.operating_point
    y, u = y[split:] - point.outputs, u[split:] - point.inputs
    errors = (
        y - ct.forced_response(system, inputs=u.T, squeeze=False).outputs.T
    ).ravel()
    powers = itertools.accumulate(
        [system.A] * (len(y) - 1), np.matmul, initial=system.C
    )
    free_responses = np.vstack(list(powers))
    errors -= free_responses @ np.linalg.lstsq(free_responses, errors)[0]
    ratios = np.sqrt(np.mean(errors.reshape(y.shape) ** 2, axis=0)) / y.std(axis=0)
    return model, float(100 * np.mean(1 - ratios))
