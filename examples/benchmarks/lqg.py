"""The cost of controllers from lqg_gpi on the true plant, beside SIPPY with dlqr.

Usage: python -m examples.benchmarks.lqg {long,short,measured} [COUNT [FIRST_SEED]]
"""

import contextlib
import io
import sys
import warnings

import control as ct
import numpy as np

import control_gpi as gpi
from tests.support import measured_rigs
from tests.support.plants import compute_geometric_mean
from tests.support.rigs import FAMILIES, create_rig_case, extract_feedback

FIRST_SEED = 10_000


def design_with_sippy(case):
    """Return the controller from N4SID with AIC, dlqr and SIPPY's Kalman gain."""
    from sippy_unipi import system_identification

    log = case.log
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model = system_identification(log.y.copy(), log.u.copy(), "N4SID", IC="AIC")
    A, B, C, L = model.A, model.B, model.C, np.asarray(model.K)
    weight = C.T @ case.Q @ C
    K = ct.dlqr(A, B, (weight + weight.T) / 2, case.R)[0]
    return A - B @ K - L @ C, L, -K, np.zeros((len(K), len(C)))


def evaluate_case(case):
    """Return the excess cost, NaN if refused, and whether the range covers the cost."""
    try:
        result = gpi.lqg_gpi(case.log, case.Q, case.R)
    except gpi.LearningError:
        return np.nan, np.nan
    feedback = extract_feedback(result.controller())
    cost = case.rig.compute_cost(feedback, case.Q, case.R)
    cost += np.trace(case.Q @ case.rig.noise_covariances[1])
    lower, upper = result.cost_range
    return case.compute_excess_cost(feedback), lower <= cost <= upper


def evaluate_rival(case):
    try:
        return case.compute_excess_cost(design_with_sippy(case))
    except ValueError, ArithmeticError, UnboundLocalError:
        return np.nan


def format_outcomes(name, excess, limit):
    returned = excess[~np.isnan(excess)]
    median = f"{np.median(returned):+.2%}" if len(returned) else "-"
    return (
        f"| {name} | {len(excess)} | {median} | {np.mean(excess < limit):.1%} "
        f"| {np.isnan(excess).sum()} | {np.isinf(excess).sum()} |"
    )


def run_rigs(is_long, count, first_seed):
    seeds, limit = np.arange(count) + first_seed, 0.05 if is_long else 0.5
    rows = []
    for seed in seeds:
        case = create_rig_case(seed, *(() if is_long else (400, 0.05, 2.0)))
        rows.append((*evaluate_case(case), evaluate_rival(case) if is_long else np.nan))
    excess, is_covered, rival = np.array(rows, float).T
    print(f"| Rig | Logs | Median | Within {limit:+.0%} | Refused | Unstable |")
    print("| --- " * 6 + "|")
    for index, family in enumerate(FAMILIES):
        name = family.__name__.removeprefix("create_").replace("_", " ")
        print(format_outcomes(name, excess[seeds % len(FAMILIES) == index], limit))
    print(format_outcomes("all", excess, limit))
    if is_long:
        print(format_outcomes("SIPPY and `dlqr`", rival, limit))
        are_finite = np.isfinite(excess) & np.isfinite(rival)
        ratio = compute_geometric_mean(excess[are_finite] / rival[are_finite])
        print(f"Excess cost over SIPPY's on {are_finite.sum()} logs: {ratio:.3f}")
    print(f"The 95% range covers the true cost in {np.nanmean(is_covered):.1%}.")
    print("Seeds with an unstable loop:", seeds[np.isinf(excess)].tolist())


def describe_halves(first, second, Q, R):
    """Apply the controller from the first half to the model of the second."""
    try:
        result = gpi.lqg_gpi(first, Q, R)
    except gpi.LearningError as error:
        return f"refused ({error.reason})"
    try:
        model = gpi.identify_model(second)
    except gpi.LearningError as error:
        return f"no model of the second half ({error.reason})"
    radius = np.abs(result.closed_loop(model.system).poles()).max()
    return f"{'stable' if radius < 1 else 'UNSTABLE'}, radius {radius:.4f}"


def run_measured_logs():
    print("| Log | Order | Detuning of sensor, disturbance | Halves |")
    print("| --- " * 4 + "|")
    for name in measured_rigs.NAMES:
        (whole, *halves), Q, R = measured_rigs.split_measured_rig(name)
        try:
            result = gpi.lqg_gpi(whole, Q, R)
            detuning, order = result.detuning, result.identified_model.order
            cells = (
                f"{order} | {detuning.sensor_noise:g}, {detuning.input_disturbance:g}"
            )
        except gpi.LearningError as error:
            cells = f"refused ({error.reason}) | -"
        print(f"| {name} | {cells} | {describe_halves(*halves, Q, R)} |", flush=True)


def main(study="long", count=None, first_seed=FIRST_SEED):
    if study == "measured":
        run_measured_logs()
    else:
        default_count = {"long": 200, "short": 500}[study]
        run_rigs(study == "long", int(count or default_count), int(first_seed))


if __name__ == "__main__":
    main(*sys.argv[1:])
