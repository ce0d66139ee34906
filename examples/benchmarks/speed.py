"""Time the learners on models, as ratios within one run. Run nothing beside it.

Name parts to run only those: small, batch, large, discrete, collection, learners,
entries. For the OpenControl rows, set OPENCONTROL_PYTHON to the Python of its own
environment.
"""

import io
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import control as ct
import matplotlib.pyplot as plt
import numpy as np

import control_gpi as gpi
from control_gpi.evaluators.plant import LinearPlant
from tests.support import plants
from tests.support.plants import (
    compute_geometric_mean,
    compute_relative_error,
    create_random_plant,
    simulate_log,
)
from tests.support.rivals import run_textbook_pi

random = np.random.default_rng()


def time_calls(*calls, budget=0.2):
    """Interleave the calls; return the median time and the last result of each."""
    times, start = [[] for _ in calls], time.perf_counter()
    while len(times[0]) < 5 or time.perf_counter() - start < budget:
        results = []
        for call, samples in zip(calls, times, strict=True):
            # Another library's BLAS threads spin for a while after their last job.
            time.sleep(0.15 if samples and samples[-1] > 0.005 else 0)
            call_start = time.perf_counter()
            results.append(call())
            samples.append(time.perf_counter() - call_start)
        if time.perf_counter() - start > 20 * budget:
            break
    return np.median(times, axis=1), results


def create_random_problem(n, slowest=-0.1):
    """Return a plant whose poles fill a unit disc, with an input per ten states."""
    A, B = create_random_plant(random, n, max(2, n // 10), slowest * np.sqrt(n))
    return A / np.sqrt(n), B, np.eye(n), np.eye(B.shape[1])


def create_laplacian(n):
    return 2 * np.eye(n) - np.eye(n, k=1) - np.eye(n, k=-1)


def create_chain_problem(n):
    """Return unit masses and springs with a damping of 0.01, every fifth one driven."""
    stiffness = create_laplacian(n // 2)
    A = np.block([[0 * stiffness, np.eye(n // 2)], [-stiffness, -0.01 * stiffness]])
    return A, np.eye(n)[:, n // 2 :: 5], np.eye(n), np.eye(n // 10)


def create_heat_problem(n):
    """Return a rod of unit length and diffusivity 0.01, with four point heaters."""
    A = -0.01 * (n + 1) ** 2 * create_laplacian(n)
    return A, n * np.eye(n)[:, n // 8 :: n // 4], np.eye(n) / n, np.eye(4)


RANDOM_FAMILIES = {
    "stable": create_random_problem,
    "unstable": partial(create_random_problem, slowest=0.3),
}
FAMILIES = RANDOM_FAMILIES | {
    "chain": create_chain_problem,
    "heat": create_heat_problem,
}


def measure_problem(problem, own=gpi.lqr_gpi, peer=ct.lqr):
    """Return our time over the peer's, and the difference of the two gains."""
    times, gains = time_calls(
        lambda: own(*problem)[0], lambda: peer(*problem, method="slycot")[0]
    )
    return times[0] / times[1], compute_relative_error(*gains)


def print_ratios(name, rows):
    ratios, differences = np.transpose(rows)
    print(
        f"{name}: {compute_geometric_mean(ratios):.2f} ({ratios.min():.2f} to "
        f"{ratios.max():.2f}); gains differ by {differences.max():.0e}",
        flush=True,
    )


def time_small():
    for sizes in (2, 4, 6, 10), (20,), (50,):
        problems = [
            create(n)
            for n in sizes
            for create in RANDOM_FAMILIES.values()
            for _ in range(3)
        ]
        print_ratios(f"{sizes} states", list(map(measure_problem, problems)))


def time_batch():
    def solve_each(peer, *stack, method):
        return [
            np.array(
                [
                    peer(*problem, method=method)[0]
                    for problem in zip(*stack, strict=True)
                ]
            )
        ]

    for dt, peer in (None, ct.lqr), (True, ct.dlqr):
        rows = []
        for n in 2, 4, 6, 10:
            problems = [
                create_random_problem(n, random.choice([-0.1, 0.3]))
                for _ in range(1000)
            ]
            stack = list(map(np.array, zip(*problems, strict=True)))
            rows.append(
                measure_problem(
                    stack, partial(gpi.lqr_gpi_batch, dt=dt), partial(solve_each, peer)
                )
            )
        print_ratios(f"1,000 plants of 2 to 10 states, dt={dt}", rows)


def time_families(measure, sizes):
    all_rows = []
    for name, create in FAMILIES.items():
        rows = [measure(create(n)) for n in sizes]
        print_ratios(f"{name}, {sizes} states", rows)
        all_rows += rows
    print_ratios("all families", all_rows)


def time_large():
    time_families(measure_problem, (100, 200, 400, 1000))


def time_discrete():
    def measure_sampled(problem):
        A, B, Q, R = problem
        F, G, _ = plants.discretize_plant(A, B, 0.1)
        return measure_problem((F, G, Q, R), gpi.dlqr_gpi, ct.dlqr)

    time_families(measure_sampled, (100, 300, 1000))


def time_collection():
    groups = {}
    for row in plants.read_collection_index():
        if row["expect"] == "solve" and float(row["lqr_slycot_gain_error"]) < 1e-8:
            size = "under 100" if int(row["n"]) < 100 else "100 or more"
            problem = plants.load_collection_plant(row["name"])[0]
            groups.setdefault(size, []).append(measure_problem(problem))
    for size, rows in groups.items():
        print_ratios(f"collection, {len(rows)} plants of {size} states", rows)


def run_opencontrol(problem, settings):
    job = {key: np.asarray(x).tolist() for key, x in zip("ABQR", problem, strict=True)}
    script = Path(__file__).with_name("opencontrol_rival.py")
    command = os.environ["OPENCONTROL_PYTHON"], script
    output = subprocess.check_output(
        command, input=json.dumps(job | settings), text=True
    )
    return json.loads(output.splitlines()[-1])


def time_learners():
    A, B, *_ = problem = create_random_problem(50, -0.3)
    times, gains = time_calls(
        lambda: gpi.lqr_gpi(*problem).K, lambda: run_textbook_pi(A, B, random)
    )
    errors = [compute_relative_error(K, gpi.lqr_reference(*problem).K) for K in gains]
    print(
        f"textbook PI, 50 states: {times[1] / times[0]:.0f} times ours; errors "
        f"{errors[1]:.0e} and ours {errors[0]:.0e}"
    )
    if "OPENCONTROL_PYTHON" not in os.environ:
        return
    defaults = {"dt": 0.01, "T": 0.4, "amplitude": 1, "stop": 1e-6}
    fast = {"dt": 2e-6, "T": 40e-6, "amplitude": 0.01, "stop": 1e-10}
    cases = {"converter": (plants.create_converter(), fast)}
    for path in plants.SHARED.glob("published/diesel*.json"):
        data = json.loads(path.read_text("utf-8"))
        settings = defaults | {"dt": 0.002, "T": 0.1, "amplitude": 10}
        cases["diesel engine"] = [data[key] for key in "ABQR"], settings
    for n in 10, 20:
        problem = *create_random_plant(random, n, n // 2), np.eye(n), np.eye(n // 2)
        cases[f"{n} states"] = problem, defaults
    for name, (problem, settings) in cases.items():
        peer, expected = (
            run_opencontrol(problem, settings),
            gpi.lqr_reference(*problem).K,
        )
        (seconds,), (result,) = time_calls(partial(gpi.lqr_gpi, *problem))
        print(
            f"OpenControl, {name}: {peer['seconds'] / seconds:.0f} times ours; errors "
            f"{compute_relative_error(peer['K'], expected):.0e} and ours "
            f"{compute_relative_error(result.K, expected):.0e}"
        )


def render_plot(item):
    item.plot().figure.savefig(io.BytesIO())
    plt.close("all")


def save_and_load(result):
    with tempfile.TemporaryDirectory() as directory:
        gpi.save_result(result, Path(directory, "result.npz"))
        gpi.load_result(Path(directory, "result.npz"))


def create_entry_points(n, small_n, sample_count):
    """Return every public job, on a plant of n states or on a small one."""
    A, B, *_ = problem = create_random_problem(n)
    result, m = gpi.lqr_gpi(*problem), B.shape[1]
    nonlinear = ct.nlsys(lambda t, x, u, _: A @ np.sin(x) + B @ u, states=n, inputs=m)
    sampled = plants.discretize_plant(A, B, 0.1)[:2]
    small = create_random_plant(random, small_n, small_n // 2)
    t, x, u = simulate_log(random, *small, sample_count, 0.05, sensor=0.01)
    stack = small[0] + 0.1 * random.standard_normal(
        (sample_count // 10, small_n, small_n)
    )
    measured = ct.ss(A, B, B.T, 0)
    return {
        "lqr_gpi": lambda: gpi.lqr_gpi(*problem),
        "lqr_vi": lambda: gpi.lqr_vi(*problem),
        "lqr_pi": lambda: gpi.lqr_pi(*problem),
        "dlqr_gpi": lambda: gpi.dlqr_gpi(*sampled, 1, 1),
        "dt and delay": lambda: gpi.lqr_gpi(*problem, dt=0.1, delay=0.25),
        "lqg_gpi, model": lambda: gpi.lqg_gpi(measured, 1, 1, QN=1, RN=1),
        "lqr_reference": lambda: gpi.lqr_reference(*problem),
        "policy_cost": lambda: gpi.policy_cost(A, B, result.K, 1, 1),
        "compare": lambda: gpi.compare(result),
        "bound_report": lambda: gpi.bound_report(result).verdict,
        "save and load": lambda: save_and_load(result),
        "result.plot": lambda: render_plot(result),
        "compare.plot": lambda: render_plot(gpi.compare(result)),
        "Plant": lambda: gpi.lqr_gpi(LinearPlant(A, B), 1, 1),
        "Plant, dt": lambda: gpi.lqr_gpi(LinearPlant(A, B), 1, 1, dt=0.1),
        "nonlinear": lambda: gpi.lqr_gpi(nonlinear, 1, 1),
        "Experiment*": lambda: gpi.lqr_gpi(*small, 1, 1, experiment=gpi.Experiment()),
        "sweep*": lambda: gpi.sweep_horizons(*small, 1, 1),
        "batch*": lambda: gpi.lqr_gpi_batch(stack, small[1], 1, 1),
        "lqr_gpi, log*": lambda: gpi.lqr_gpi(gpi.Trajectory(t, x, u), 1, 1),
        "lqg_gpi, log*": lambda: gpi.lqg_gpi(gpi.Trajectory(t, x[::2], u), 1, 1),
    }


def time_entries():
    sizes = (4, 2, 1000), (30, 4, 10_000), (300, 10, 100_000)
    print(f"ms at (states; * states, samples) = {sizes}")
    columns = [create_entry_points(*size) for size in sizes]
    for name in columns[0]:
        times = (time_calls(column[name], budget=0.1)[0][0] for column in columns)
        print(f"{name:16}" + "".join(f"{1e3 * t:10.1f}" for t in times), flush=True)


if __name__ == "__main__":
    parts = time_small, time_batch, time_large, time_discrete, time_collection
    for part in *parts, time_learners, time_entries:
        if part.__name__.removeprefix("time_") in sys.argv[1:] or not sys.argv[1:]:
            print(f"{part.__name__}:")
            part()
