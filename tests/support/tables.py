"""A noise-free log as a table, with its closed-form optimal gain."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

import control_gpi as gpi
from tests.support.plants import simulate_log

A, B = np.array([[0, 1], [4, 0]]), np.array([[0], [1]])
K0 = np.array([[8, 4]])
OPTIMAL_GAIN = [[4 + 17**0.5, (9 + 2 * 17**0.5) ** 0.5]]
t, x, u = simulate_log(np.random.default_rng(0), A, B, 400, K0=K0)
TABLE = pd.DataFrame({"t": t, "pos": x[0], "vel": x[1], "volts": u[0]})
COLUMNS = {"time": "t", "states": ["pos", "vel"], "inputs": ["volts"]}


def read_table(table, **options):
    return gpi.Trajectory.from_table(table, **(COLUMNS | options))


def assert_matches_table(log):
    assert_allclose(log.t - log.t[0], t, atol=1e-6)
    assert_allclose(np.vstack([log.x, log.u]), np.vstack([x, u]), atol=1e-14)
    assert (log.state_labels, log.input_labels) == (["pos", "vel"], ["volts"])
