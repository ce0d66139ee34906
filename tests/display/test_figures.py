"""What the figures of results and reports show."""

from dataclasses import replace

import control as ct
import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

import control_gpi as gpi
from tests.support.plants import create_converter

PENDULUM = ct.ss(
    [[0, 1], [9.81, -0.1]],
    [[0], [1]],
    np.eye(2),
    0,
    states=["angle", "rate"],
    outputs=["angle", "rate"],
    inputs=["torque"],
)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def get_legend_texts(axes):
    return [text.get_text() for text in axes.get_legend().get_texts()]


def find_line(axes, label):
    return next(line for line in axes.lines if line.get_label() == label)


def test_a_run_names_its_gains_and_shows_the_distance_to_the_optimum():
    result = gpi.lqr_gpi(PENDULUM, 1, 1)
    plot = result.plot(sys=PENDULUM)
    assert get_legend_texts(plot.axes[2, 0]) == ["angle → torque", "rate → torque"]
    assert len({line.get_color() for line in plot.lines[2, 0]}) == 2
    optimum = ct.lqr(PENDULUM, np.eye(2), 1)[0]
    expected = np.linalg.norm(result.history.K[2] - optimum) / np.linalg.norm(optimum)
    assert_allclose(plot.lines[0, 0][1].get_ydata()[2], expected)


def test_infinite_horizons_have_their_own_tick_above_every_number():
    result = gpi.lqr_gpi(PENDULUM, 1, 1)
    plot = result.plot()
    later = gpi.lqr_gpi(PENDULUM, 1, 1, k=1, T=50, P0=result.P)
    axes = later.plot(ax=plot.axes).axes[1, 0]
    labels = [label.get_text() for label in axes.get_yticklabels()]
    assert labels[-1] == "infinite"
    assert axes.get_yticks()[-1] > 50 > float(labels[0])


def test_a_comparison_shows_both_responses_their_error_and_the_poles():
    result, early = (gpi.lqr_gpi(PENDULUM, 1, 1, iterations=i) for i in (None, 4))
    times = np.linspace(0, 2, 50)
    plot = gpi.compare([result, result, early]).plot([0.2, 0], times)
    assert plot.axes.shape == (4, 2)
    loop = early.closed_loop()
    free = ct.initial_response(loop, times, [0.2, 0]).y
    step = ct.forced_response(loop, times, np.outer([1, 0, -9.81], times**0)).y
    for row in range(3):
        assert_allclose(plot.lines[row, 0][2].get_ydata(), free[row], atol=1e-9)
        assert_allclose(plot.lines[row, 1][2].get_ydata(), step[row], atol=1e-9)
    errors = [line.get_ydata().max() for line in plot.lines[3, 0]]
    assert errors[0] < 1e-12 < 1e-3 < errors[2]
    assert_allclose(np.sort(plot.lines[3, 1][2].get_xdata()), np.sort(early.E.real))
    first, second = plot.lines[0, 0][:2]
    assert first.get_marker() != second.get_marker()
    assert first.get_markevery() != second.get_markevery()


@pytest.mark.parametrize("step", ["angle", "torque"])
def test_digital_steps_of_a_result_and_of_its_optimum_agree(step):
    options = {"dt": 0.02, "delay": 0.05, "integral_action": [[1, 0]]}
    comparison = gpi.compare(gpi.lqr_gpi(PENDULUM, 100, 1, **options))
    plot = comparison.plot(timepts=np.linspace(0, 20, 501), step=step)
    learned, optimal = (line.get_ydata() for line in plot.lines[0, 1])
    assert_allclose(learned, optimal, atol=1e-8)
    assert np.ptp(learned) > 0.01
    assert_allclose(learned[-1], step == "angle", atol=1e-3)


def test_an_unstable_response_does_not_flatten_the_others():
    results = [gpi.lqr_gpi(*create_converter(), dt=dt) for dt in (200e-6, 0)]
    comparison = gpi.compare(dict(zip(["digital", "held"], results, strict=True)))
    plot = comparison.plot(timepts=np.linspace(0, 1, 5001))
    assert "held (unstable)" in get_legend_texts(plot.axes[0, 0])
    assert np.ptp(plot.axes[0, 0].get_ylim()) < 20


def test_a_comparison_keeps_the_names_of_the_result():
    unnamed = ct.ss(PENDULUM.A, PENDULUM.B, np.eye(2), 0)
    comparison = gpi.compare(gpi.lqr_gpi(PENDULUM, 1, 1), unnamed)
    plot = comparison.plot(ax=plt.subplots(3)[1])
    assert [axes.get_ylabel() for axes in plot.axes.flat] == ["angle", "rate", "torque"]
    with pytest.raises(ct.ControlArgument, match="'torque'"):
        comparison.plot(step="rate")
    with pytest.raises(ValueError, match="evenly"):
        comparison.plot(timepts=[0, 1, 3])


def test_unstable_and_uncertified_iterates_have_their_own_markers():
    result = gpi.lqr_gpi(PENDULUM, 1, 1, k=2, T=0.1, P0=0, iterations=8)
    report = gpi.bound_report(result)
    report = replace(report, certified_stable=report.iteration > 6)
    axes = report.plot().axes[0, 0]
    unstable, uncertified = (
        find_line(axes, x) for x in ("unstable", "stable, not certified")
    )
    assert_allclose(unstable.get_xdata(), report.iteration[~report.stable])
    assert uncertified.get_xdata()[-1] == 6
    assert unstable.get_marker() != uncertified.get_marker()
    assert any(text.startswith("C: ") for text in get_legend_texts(axes))


def test_a_run_that_overflowed_can_be_drawn():
    result = gpi.lqr_gpi(5, 1, 1, 1, k=1, T=20, P0=0, iterations=4, K0=-5)
    for item in result, gpi.bound_report(result), gpi.compare(result):
        figure = item.plot().figure
        figure.canvas.draw()
        assert all(np.isfinite(axes.get_ylim()).all() for axes in figure.axes)


@pytest.mark.parametrize("horizons", [[1e-4, 2e-4], [1e-4, 1e-2]])
def test_the_sweep_shows_the_overshoot_in_percent_inside_its_axes(horizons):
    sweep = gpi.sweep_horizons(*create_converter(), horizons=horizons, P0=0)
    axes = sweep.plot().axes[1, 0]
    assert "%" in axes.get_ylabel()
    assert_allclose(axes.lines[0].get_ydata(), 100 * sweep.overshoot)
    top = max(line.get_ydata().max() for line in axes.lines)
    assert (axes.transScale + axes.transLimits).transform((horizons[0], top))[1] < 0.96
