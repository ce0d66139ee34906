"""Measured logs with hidden states, from outside the repository."""

import numpy as np
import scipy.io

import control_gpi as gpi
from tests.support.plants import SHARED

DIRECTORY = SHARED / "logs"
# The file, the period or None for a time in column 0, and the input and output columns.
_LAYOUTS = {
    "hair_dryer": ("input_output/hair_dryer.dat", 0.08, [0], [1]),
    "robot_arm": ("input_output/robot_arm.dat", 0.01, [0], [1]),
    "cd_arm": ("input_output/cd_arm.dat", 1.0, [0, 1], [2, 3]),
    "glass_furnace": ("input_output/glass_furnace.dat", 1.0, [1, 2, 3], range(4, 10)),
    "flutter": ("input_output/flutter.dat", 1.0, [0], [1]),
    "heating": ("input_output/heating.dat", None, [1], [2]),
    "tclab": ("input_output/tclab.txt", None, [1, 2], [3, 4]),
    "tclab_mimo": ("tclab_mimo.txt", None, [1, 2], [3, 4]),
}
# The input of this log ends here.
_FLUTTER_SAMPLE_COUNT = 720
NAMES = (*_LAYOUTS, "emps_servo")


def load_measured_rig(name):
    """Return t, y and u, with signals in rows."""
    if name == "emps_servo":
        data = scipy.io.loadmat(DIRECTORY / "emps_servo.mat")
        return data["t"].ravel(), data["qm"].T, data["vir"].T
    file, period, inputs, outputs = _LAYOUTS[name]
    options = {"delimiter": ",", "skiprows": 1} if file.endswith(".txt") else {}
    rows = np.loadtxt(DIRECTORY / file, **options)
    rows = rows[: _FLUTTER_SAMPLE_COUNT if name == "flutter" else None]
    t = rows[:, 0] if period is None else period * np.arange(len(rows))
    return t, rows[:, outputs].T, rows[:, inputs].T


def split_measured_rig(name):
    """Return the whole log and its halves, with Q = 1/var(y) and R = 1/var(u)."""
    t, y, u = load_measured_rig(name)
    parts = slice(None), slice(len(t) // 2), slice(len(t) // 2, None)
    logs = [gpi.Trajectory(t[part], y[:, part], u[:, part]) for part in parts]
    return logs, np.diag(1 / y.var(axis=1)), np.diag(1 / u.var(axis=1))
