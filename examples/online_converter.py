"""The paper's converter under an online learner, through a change of load."""

import matplotlib.pyplot as plt
import numpy as np
from paper import Q, R, converter

import control_gpi as gpi

PERIOD, SAMPLES_PER_LOAD = 20e-6, 10_000
LOADS = 25.0, 2.0


def run():
    """Return the gain at every sample, and the learner."""
    random = np.random.default_rng(0)
    learner = gpi.OnlineLearner(
        2,
        1,
        Q,
        R,
        amplitude=0.02,
        memory=0.02,
        states=["current", "voltage"],
        inputs=["duty"],
    )
    x, gains = np.zeros(2), []
    for load in LOADS:
        plant = converter(load=load).sample(PERIOD)
        for _ in range(SAMPLES_PER_LOAD):
            measured = x + 0.005 * random.standard_normal(2)
            u = -learner.K @ measured + learner.probe()
            learner.update(len(gains) * PERIOD, measured, u)
            x = plant.A @ x + plant.B @ u
            gains.append(learner.K[0])
    return np.array(gains), learner


if __name__ == "__main__":
    gains, learner = run()
    print(learner.result())
    best = [gpi.lqr_reference(converter(load=load), Q, R).K[0] for load in LOADS]
    print("The optimum is now", best[-1])

    figure, axes = plt.subplots(2, sharex=True, layout="constrained")
    milliseconds = 1e3 * PERIOD * np.arange(len(gains))
    for i, name in enumerate(["current", "voltage"]):
        axes[i].plot(milliseconds, gains[:, i], label="learned")
        axes[i].plot(
            milliseconds,
            np.repeat(best, SAMPLES_PER_LOAD, 0)[:, i],
            "k--",
            label="optimal",
        )
        axes[i].set_ylabel(f"gain on the {name}")
    axes[0].legend()
    axes[0].set_title("The load drops from 25 Ω to 2 Ω at 200 ms")
    axes[1].set_xlabel("time (ms)")
    figure.savefig("online_converter.png")
    print("The figure is in online_converter.png.")
