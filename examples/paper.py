"""Reproduce (37), Fig. 1, Fig. 2 and Table I of Lee, Chun, Park and Choi (2011).

The paper prints T = 40 ms; its results need 40 µs. docs/theory.md has the errata.
"""

import control as ct
import matplotlib.pyplot as plt
import numpy as np
from scipy.linalg import expm

import control_gpi as gpi
from control_gpi import theory

T = 40e-6
Q, R = np.diag([5.0, 1.0]), 300.0
BACKUPS = 1, 2, 5, 10, 20, np.inf


def converter(L=200e-6, C=200e-6, load=25.0):
    """Return the step-down converter. The supply is 24 V across the true 200 µH."""
    A = [[0, -1 / L], [1 / C, -1 / (load * C)]]
    names = {"states": ["current", "voltage"], "inputs": ["duty"]}
    return ct.ss(A, [[24 / 200e-6], [0]], np.eye(2), 0, **names)


def create_experiment(explore="update"):
    """Five windows an iteration, and a 50 kHz sine for one T after each update."""
    return gpi.Experiment(
        x0=[1, 1],
        windows=5,
        exploration=lambda t: 1e-2 * np.sin(2 * np.pi * 50e3 * t),
        explore=explore,
    )


def run_experiment(k, T=T, iterations=20):
    """Run the paper's experiment. Policy iteration must explore before every window."""
    settings = create_experiment("window" if k == np.inf else "update")
    return gpi.lqr_gpi(
        converter(), Q, R, k=k, T=T, P0=0, experiment=settings, iterations=iterations
    )


def run_table_case(k):
    """Start from the optimum of the nominal converter, as for Table I."""
    P0 = gpi.lqr_reference(converter(250e-6, 285.72e-6, 13.46), Q, R).P
    return gpi.lqr_gpi(converter(), Q, R, k=k, T=T, P0=P0)


def compute_defined_bounds(k):
    report = gpi.bound_report(run_table_case(k))
    return np.transpose([report.C, report.D, report.E])


def compute_printed_bounds(k):
    """Apply k twice in Φ, which gives the printed numbers."""
    plant, rows = converter(), []
    g = np.linalg.norm(plant.B @ plant.B.T / R, 2)
    for K in run_table_case(k).history.K:
        closed = plant.A - plant.B @ K
        y = np.linalg.norm(gpi.policy_cost(closed, plant.B, 0, 1, 1), 2)
        phi = theory.phi(k * closed, k * T)
        decay = np.linalg.norm(expm(closed * k * T), 2) ** 2
        rows.append(
            [
                1 / (2 * g * y * phi),
                (1 - decay) / (g * phi**2),
                decay / (1 - g * phi**2),
            ]
        )
    return np.array(rows)


def compute_table_row(bounds):
    """Return min C, C*, min D, D*, min E and E*."""
    return np.ravel([bounds.min(axis=0), bounds[-1]], order="F")


def plot_runs(runs, title):
    figure, axes = plt.subplots(3, sharex=True, figsize=(6.4, 7), layout="constrained")
    best = gpi.lqr_reference(converter(), Q, R).P
    for ax, (i, j) in zip(axes, [(0, 0), (0, 1), (1, 1)], strict=True):
        for (label, result), marker in zip(runs.items(), "ox+s^v", strict=False):
            ax.plot(
                1e3 * result.history.P[:, i, j],
                marker=marker,
                fillstyle="none",
                label=label,
            )
        ax.axhline(1e3 * best[i, j], color="k", linestyle=":")
        ax.set(ylabel=f"$10^3 P_{{{i + 1}{j + 1}}}$", xticks=range(0, 21, 2))
        if ax.get_ylim()[1] > 2:
            ax.set_yscale("symlog", linthresh=1)
            ax.set_ylim(-0.1, 25)
    axes[0].legend(ncols=2)
    axes[0].set_title(title)
    axes[-1].set_xlabel("iteration")
    return figure


if __name__ == "__main__":
    print("(37): 1000 P* =", (1e3 * gpi.lqr_gpi(converter(), Q, R).P).round(4).tolist())
    runs = {f"k = {k}".replace("inf", "∞"): run_experiment(k) for k in BACKUPS}
    plot_runs(runs, "Fig. 1: T = 40 µs").savefig("paper_fig1.png")
    pair = {
        "k = 5, T = 40 µs": runs["k = 5"],
        "k = 1, T = 200 µs": run_experiment(1, 5 * T),
    }
    plot_runs(pair, "Fig. 2: equal kT gives equal iterates").savefig("paper_fig2.png")
    print("The figures are in paper_fig1.png and paper_fig2.png.")
    tables = (
        ("as defined (nan: does not apply)", compute_defined_bounds, BACKUPS),
        ("as printed (its ∞ is k = 100)", compute_printed_bounds, (*BACKUPS[:-1], 100)),
    )
    for title, bounds, backups in tables:
        print(f"\nTable I {title}")
        print(
            "".join(
                f"{name:>11}"
                for name in ("k", "min C", "C*", "min D", "D*", "min E", "E*")
            )
        )
        for k in backups:
            print(
                f"{k:>11}"
                + "".join(f"{value:11.4f}" for value in compute_table_row(bounds(k)))
            )
