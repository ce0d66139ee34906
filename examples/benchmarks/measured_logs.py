"""Models and gains from measured logs of real rigs, which are not in the repository.

python -m examples.benchmarks.measured_logs
"""

import numpy as np

import control_gpi as gpi
from tests.support.held_out import SIPPY_FITS, compute_held_out_fit
from tests.support.measured_rigs import DIRECTORY, load_measured_rig, split_measured_rig


def measure_fits():
    fits = []
    for name, reference in SIPPY_FITS.items():
        model, fit = compute_held_out_fit(name)
        fits.append(fit)
        print(f"{name}: order {model.order}, fit {fit:.1f}, SIPPY {reference:.1f}")
    print(f"mean: {np.mean(fits):.1f}, SIPPY {np.mean(list(SIPPY_FITS.values())):.1f}")


def describe_gain(log, Q, R):
    try:
        result = gpi.lqr_gpi(log, Q, R)
    except gpi.LearningError as error:
        return error.reason.name
    return f"K = {result.K.round(3).tolist()} ± {result.K_std.round(3).tolist()}"


def measure_gains():
    for name in "tclab_mimo", "hair_dryer", "heating", "flutter":
        logs, Q, R = split_measured_rig(name)
        print(f"{name}, whole and halves:", [describe_gain(log, Q, R) for log in logs])
    t, position, u = load_measured_rig("emps_servo")
    x, half = np.vstack([position, np.gradient(position[0], t)]), len(t) // 2
    for rows in slice(None), slice(half), slice(half, None):
        log = gpi.Trajectory(t[rows], x[:, rows], u[:, rows])
        print("emps_servo:", describe_gain(log, np.diag([1e4, 1]), 1))


if __name__ == "__main__" and DIRECTORY.exists():
    measure_fits()
    measure_gains()
