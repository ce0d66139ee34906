"""Plants that are known only by their runs: Plant and Experiment."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import control_gpi as gpi
from control_gpi import FailureReason
from tests.support.plants import (
    LEARNERS,
    TwoMassPlant,
    compute_relative_error,
    create_converter,
    create_random_plant,
)

MASSES = TwoMassPlant.A, TwoMassPlant.B
SPRING = [[0, 1], [-1, -1]], [[0], [1]]


def get_failure_reason(*problem, **options):
    with pytest.raises(gpi.LearningError) as caught:
        gpi.lqr_gpi(*problem, **options)
    return caught.value.reason


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize(
    "options",
    [{}, {"discount": 0.1, "N": [0.1, 0, 0, 0]}, {"integral_action": [1, 0, 0, 0]}],
)
def test_a_plant_with_no_a_is_learned(learner, options):
    result = learner(TwoMassPlant(), 1, 1, **options)
    K, _, E = gpi.lqr_reference(*MASSES, 1, 1, **options)
    assert compute_relative_error(result.K, K) < 1e-6
    assert_allclose(
        np.sort_complex(result.closed_loop().poles()), np.sort_complex(E), rtol=1e-5
    )
    assert result.closed_loop().name == "estimated closed loop"


def test_a_plant_follows_the_same_iterates_as_its_model():
    runs = (
        gpi.lqr_gpi(*plant, 1, 1, k=3, T=0.1, P0=0, iterations=4)
        for plant in ([TwoMassPlant()], MASSES)
    )
    assert compute_relative_error(*(run.history.P for run in runs)) < 1e-7


def test_the_report_of_a_black_box_holds_for_the_true_plant():
    result = gpi.lqr_gpi(TwoMassPlant(), 1, 1)
    error = np.linalg.norm(result.P - gpi.lqr_reference(*MASSES, 1, 1).P, 2)
    assert error < gpi.bound_report(result).error_bound[-1] < 1e-3


def test_a_wrong_b_is_noticed():
    class Mislabelled(TwoMassPlant):
        B = 1.2 * np.array(TwoMassPlant.B)

    assert (
        get_failure_reason(Mislabelled(), 1, 1) is FailureReason.INPUT_MATRIX_MISMATCH
    )


def test_an_integration_error_is_not_blamed_on_b():
    class EulerPendulum:
        B = np.array([[0], [1]])

        def simulate(self, x0, policy, times):
            grid, states = np.arange(0, times[-1] + 2e-3, 1e-3), [x0]
            for t in grid[:-1]:
                x = states[-1]
                states.append(
                    x + 1e-3 * np.array([x[1], 9.81 * x[0] + policy(t, x)[0]])
                )
            return [np.interp(times, grid, row) for row in np.transpose(states)]

    with pytest.raises(gpi.LearningError, match=r"integration error.*rtol") as caught:
        gpi.lqr_gpi(EulerPendulum(), 1, 1)
    assert caught.value.reason is FailureReason.INACCURATE_WINDOWS
    expected = gpi.lqr_reference([[0, 1], [9.81, 0]], [0, 1], 1, 1).K
    assert_allclose(
        gpi.lqr_gpi(EulerPendulum(), 1, 1, rtol=1e-2).K, expected, rtol=2e-2
    )


@pytest.mark.parametrize("options", [{}, {"dt": 0.1}])
def test_only_the_actuators_of_a_plant_are_driven(options):
    class WithLoad(TwoMassPlant):
        B = np.hstack([np.ones((4, 1)), TwoMassPlant.B])

        def simulate(self, x0, policy, times):
            assert policy(0, x0)[0] == 0
            return super().simulate(x0, lambda t, x: policy(t, x)[1:], times)

    K = gpi.lqr_gpi(WithLoad(), 1, 1, control_indices=[1], **options).K
    assert (
        compute_relative_error(K, gpi.lqr_reference(*MASSES, 1, 1, **options).K) < 1e-6
    )


@pytest.mark.parametrize(
    "options", [{}, {"dt": 0.1}, {"integral_action": [1, 0, 0, 0]}]
)
def test_a_plant_that_is_not_linear_is_rejected(options):
    class Saturating(TwoMassPlant):
        def simulate(self, x0, policy, times):
            return super().simulate(x0, lambda t, x: np.tanh(policy(t, x)), times)

    reason = get_failure_reason(Saturating(), 1, 1, **options)
    assert reason is FailureReason.INACCURATE_WINDOWS


def test_a_plant_that_returns_the_wrong_shape_is_told_so():
    class Transposed(TwoMassPlant):
        def simulate(self, *arguments):
            return super().simulate(*arguments).T

    with pytest.raises(ValueError, match="one row per state"):
        gpi.lqr_gpi(Transposed(), 1, 1)


@settings(max_examples=15)
@given(seed=st.integers(0, 10**6), speed=st.sampled_from([1e-4, 1, 1e4]))
def test_the_default_experiment_excites_any_time_scale(seed, speed):
    random = np.random.default_rng(seed)
    A, B = create_random_plant(
        random, random.integers(1, 5), 2, random.choice([-0.3, 0.3])
    )
    result = gpi.lqr_gpi(
        speed * A, speed * B, 1, 1, experiment=gpi.Experiment(seed=seed)
    )
    assert compute_relative_error(result.K, gpi.lqr_reference(A, B, 1, 1).K) < 1e-6
    assert (result.history.rank == len(A) * (len(A) + 1) // 2).all()
    assert (np.diff(result.history.plant_time) > 0).all()


def test_an_experiment_on_sampled_costs():
    result = gpi.lqr_gpi(*create_converter(), experiment=gpi.Experiment(dt=1e-6))
    assert (
        compute_relative_error(result.K, gpi.lqr_reference(*create_converter()).K)
        < 1e-6
    )


def test_a_noisy_experiment_is_seeded_and_never_passes_for_exact():
    def run_experiment(seed, **options):
        return gpi.lqr_gpi(
            *SPRING, 1, 1, experiment=gpi.Experiment(noise=1e-5, seed=seed), **options
        )

    with pytest.raises(
        gpi.LearningError,
    ) as caught:
        run_experiment(0)
    assert caught.value.reason is FailureReason.INACCURATE_WINDOWS
    first, again, other = (run_experiment(seed, rtol=1e-2).K for seed in (0, 0, 1))
    assert (first == again).all()
    assert (first != other).all()
    assert compute_relative_error(first, gpi.lqr_reference(*SPRING, 1, 1).K) < 1e-2


def test_no_exploration_loses_excitation():
    unexcited = gpi.Experiment(x0=[0, 0], exploration=lambda t: 0)
    reason = get_failure_reason(*SPRING, 1, 1, T=0.1, P0=0, experiment=unexcited)
    assert reason is FailureReason.INSUFFICIENT_EXCITATION


@pytest.mark.parametrize(
    "setting",
    [{"windows": 2}, {"dt": -1}, {"x0": [1]}, {"noise": -1}, {"explore": "x"}],
)
def test_a_bad_experiment_setting_is_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        gpi.lqr_gpi(*SPRING, 1, 1, experiment=gpi.Experiment(**setting))
