"""Margins are the limits of stability of the loop as it is sampled."""

import control as ct
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import control_gpi as gpi
from tests.support.digital import create_delayed_problem
from tests.support.plants import SERVO, create_random_plant, discretize_plant

INTEGRATOR = ct.ss(0, 1, 1, 0)


def test_margins_at_a_double_pole():
    # The loop is (2s + 1) / s², which crosses over at ω² = 2 + √5.
    comparison = gpi.compare(gpi.lqr_gpi([[0, 1], [0, 0]], [0, 1], np.diag([1, 2]), 1))
    frequency = (2 + 5**0.5) ** 0.5
    phase = np.arctan(2 * frequency)
    assert_allclose(comparison.phase_margin, np.degrees(phase))
    assert_allclose(comparison.delay_margin, phase / frequency)


@pytest.mark.parametrize(("gain", "samples"), [(1, 1), (1.5, 2 / 3), (1.9, 1 / 1.9)])
def test_the_margins_of_a_held_integrator(gain, samples):
    # With a delay of τ < 1 samples, the poles solve z² + (k − kτ − 1)z + kτ = 0.
    comparison = gpi.compare(10 * gain, sys=INTEGRATOR, Q=1, R=1, dt=0.1)
    assert_allclose(comparison.gain_margin, [[[0, 2 / gain]]])
    assert_allclose(comparison.phase_margin, np.degrees(np.arccos(gain / 2)))
    assert_allclose(comparison.delay_margin, 0.1 * samples, rtol=1e-5)


def test_very_fast_sampling_has_the_continuous_margins():
    continuous, digital = (
        gpi.compare(gpi.lqr_gpi(SERVO, 50, 1, dt=dt)) for dt in (0, 1e-9)
    )
    assert_allclose(digital.phase_margin, continuous.phase_margin, rtol=1e-6)
    assert_allclose(digital.delay_margin, continuous.delay_margin, rtol=1e-6)


@given(st.integers(0, 10**6), st.sampled_from([None, 0.02, 0.15]))
def test_gain_margins_are_the_limits_of_stability(seed, dt):
    A, B = create_random_plant(np.random.default_rng(seed), 4, 2, slowest=1)
    result = gpi.lqr_gpi(A, B, 1, [[1, 0.9], [0.9, 1]], dt=dt)
    F, G = discretize_plant(A, B, dt)[:2] if dt else (A, B)

    def is_stable(j, factor):
        poles = np.linalg.eigvals(
            F - G * np.where(np.arange(2) == j, factor, 1) @ result.K
        )
        return np.abs(poles).max() < 1 if dt else poles.real.max() < 0

    for j, (low, high) in enumerate(gpi.compare(result).gain_margin[0]):
        inside = np.geomspace(max(1.001 * low, 1e-3), min(high / 1.001, 1e3), 30)
        assert all(is_stable(j, factor) for factor in inside)
        assert low == 0 or not is_stable(j, low / 1.001)
        assert high == np.inf or not is_stable(j, 1.001 * high)


@pytest.mark.parametrize("seed", range(4))
def test_the_delay_margin_of_each_input_is_the_limit_of_stability(seed):
    A, B = create_random_plant(np.random.default_rng(seed), 3, 2, slowest=1)
    result, dt = gpi.lqr_gpi(A, B, 100, 1, dt=0.05, delay=0.08), 0.05
    law = result.create_feedback()

    def compute_radius(delays):
        """Each input gets its own delay line, apart from the controller's copy."""
        blocks = [
            create_delayed_problem(A, B[:, [j]], np.eye(4), dt, int(x // 1), x % 1)[0]
            for j, x in enumerate(delays / dt)
        ]
        sizes = [len(block) - 3 for block in blocks]
        x, *lines, z = np.split(np.eye(3 + sum(sizes) + 4), np.cumsum([3, *sizes]))
        u = law.C @ z + law.D @ x
        moves = [b[:, 3:] @ np.vstack([lines[j], u[j]]) for j, b in enumerate(blocks)]
        state = blocks[0][:3, :3] @ x + moves[0][:3] + moves[1][:3]
        F = np.vstack([state, moves[0][3:], moves[1][3:], law.A @ z + law.B @ x])
        return np.abs(np.linalg.eigvals(F)).max()

    margins = gpi.compare(result).delay_margin[0]
    assert np.isfinite(margins).any()
    for extra in np.diag(margins)[np.isfinite(margins)]:
        assert all(
            compute_radius(0.08 + x * extra) < 1 for x in np.linspace(0, 0.99, 12)
        )
        assert compute_radius(0.08 + 1.01 * extra) > 1


def test_a_predictor_does_not_see_an_error_of_the_plant_gain():
    result = gpi.lqr_gpi(SERVO, np.diag([2500, 6.25]), 1 / 144, dt=0.005, delay=0.05)
    highest = gpi.compare(result).gain_margin[0, 0, 1]
    for factor in 0.99, 1.01:
        sys = ct.ss(SERVO.A, factor * highest * SERVO.B, SERVO.C, 0)
        radius = np.abs(result.closed_loop(sys).poles()).max()
        assert (radius < 1) == (factor < 1) == gpi.compare(result, sys).stable[0]
