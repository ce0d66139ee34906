"""The array constructor, and validation of rows and signals."""

import pickle

import control as ct
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import control_gpi as gpi
from tests.support.tables import OPTIMAL_GAIN, TABLE, read_table, t, u, x


def test_arrays_are_copied_and_read_only():
    times, states = t.copy(), x.copy()
    log = gpi.Trajectory(times, states, u[0, :-1])
    times[:], states[:] = 0, 0
    assert not any(array.flags.writeable for array in (log.t, log.x, log.u))
    assert_allclose(gpi.lqr_gpi(log, 1, 1).K, OPTIMAL_GAIN, rtol=1e-8)


def test_outputs_name_the_same_signals_as_states():
    for log in (
        gpi.Trajectory(t, x[0], u, outputs="pos"),
        read_table(TABLE, states=None, outputs=["pos"]),
    ):
        assert log.output_labels == log.state_labels == ["pos"]
        assert_array_equal(log.y, x[:1])
        assert log.y is log.x


def test_log_survives_pickling():
    log = gpi.Trajectory(t + 2e11, x, u, known_equilibrium=([0, 0], [2]))
    copy = pickle.loads(pickle.dumps(log))
    assert_array_equal(copy.y, x)
    assert copy.has_ambiguous_time_unit
    assert_array_equal(copy.known_equilibrium.inputs, [2])


@pytest.mark.parametrize(
    ("arguments", "error", "expected_text"),
    [
        ({"x": x.T}, ct.ControlDimension, r"x\.T"),
        ({"hold": "linear"}, ValueError, "'linear'"),
        ({"states": ["a"]}, ct.ControlDimension, r"\['a'\]"),
        ({"states": ["a", "b"], "inputs": "a"}, ValueError, r"\['a', 'b'\]"),
        ({"states": ["a", "b"], "outputs": ["a", "b"]}, ct.ControlArgument, "outputs="),
        ({"time_unit": "week"}, ValueError, "'week'"),
        ({"known_equilibrium": ([0], [0])}, ct.ControlDimension, "2 entries"),
    ],
)
def test_invalid_arguments_are_named(arguments, error, expected_text):
    with pytest.raises(error, match=expected_text):
        gpi.Trajectory(**({"t": t, "x": x, "u": u} | arguments))


def test_last_input_value_at_a_duplicate_timestamp_is_used():
    log = gpi.Trajectory([0, 1, 1, 2], [0, 3, np.nan, 4], [1, 1, -1, -1])
    assert_array_equal([log.t, log.x[0], log.u[0]], [[0, 1, 2], [0, 3, 4], [1, -1, -1]])


@pytest.mark.parametrize("period", [2 * np.pi, 360])
@pytest.mark.parametrize("sample_count", [40, 400])
@pytest.mark.parametrize("offset", [0, 0.5])
def test_wrapped_angle_is_rejected(period, sample_count, offset):
    revolutions = 0.035 * np.arange(sample_count)
    angle = period * (revolutions % 1 - offset)
    with pytest.raises(ValueError, match=f"'angle'.*period={period:.16g}"):
        gpi.Trajectory(revolutions, angle, revolutions, states="angle")


@pytest.mark.parametrize("level", [5.8, 330])
@pytest.mark.parametrize("dropout_length", [1, 7])
def test_dropout_to_zero_is_not_an_angle_wrap(level, dropout_length):
    signal = level * (1 + 0.03 * np.sin(3 * t))
    for start in 50, 200, 310:
        signal[start : start + dropout_length] = 0
    assert_array_equal(gpi.Trajectory(t, signal, u).x[0], signal)
