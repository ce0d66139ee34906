"""The sweep of fixed horizons."""

import numpy as np
from numpy.testing import assert_allclose

import control_gpi as gpi
from tests.support.plants import create_converter


def test_the_sweep_reports_the_runs_that_it_names():
    sweep = gpi.sweep_horizons(
        *create_converter(), horizons=[41e-6, 800e-6], T=40e-6, P0=0
    )
    run = gpi.lqr_gpi(*create_converter(), k=20, T=40e-6, P0=0)
    assert_allclose(sweep.horizon, [40e-6, 800e-6])
    assert sweep.iterations[0] > sweep.iterations[1] == run.iterations
    assert sweep.overshoot[0] < 1e-9 < 1 < sweep.overshoot[1]
    assert_allclose(sweep.plant_time[1], 2 * 40e-6 * run.iterations, rtol=1e-3)
    assert np.isnan(gpi.sweep_horizons(5, 1, 1, 1, horizons=[1e3]).iterations).all()


def test_the_horizons_of_a_digital_controller_are_whole_samples():
    sweep = gpi.sweep_horizons(-1, 1, 1, 1, dt=0.1)
    assert_allclose(sweep.horizon / 0.1, np.round(sweep.horizon / 0.1))
    assert sweep.horizon[0] == 0.1 < 10 < sweep.horizon[-1]
    assert sweep.iterations[0] > sweep.iterations[-1]
