"""A long measured log with an encoder, friction and a differenced speed."""

import numpy as np
import pytest

import control_gpi as gpi
from control_gpi.data.faults import detect_faults
from tests.support.measured_rigs import DIRECTORY, load_measured_rig


@pytest.mark.skipif(not DIRECTORY.exists(), reason="The directory ../shared is absent.")
def test_valid_repeats_are_kept_and_the_log_gives_a_gain():
    t, position, u = load_measured_rig("emps_servo")
    speed = np.gradient(position[0], t)
    assert not detect_faults(speed).any()
    result = gpi.lqr_gpi(gpi.Trajectory(t, [*position, speed], u), np.diag([1e4, 1]), 1)
    # On a rigid servo without a spring, the position gain is √(Q₁₁/R).
    assert result.K[0, 0] == pytest.approx(100, rel=0.02)
    assert (result.K_std < 0.2 * result.K).all()
