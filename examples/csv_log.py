"""From a CSV log to a model, and to a controller with standard errors.

A simulated DC motor writes the log first, so the true gain is known here.
"""

import control as ct
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import control_gpi as gpi

MOTOR = ct.ss([[-0.5, 25], [-5, -100]], [[0], [100]], np.eye(2), 0)


def write_log(path, samples=4000, dt=0.002):
    """Step the voltage about 12 V. Log with noise, epoch times and missing values."""
    random = np.random.default_rng(0)
    volts = 12 + np.repeat(random.choice([-2.0, 2.0], samples // 50), 50)
    equilibrium = -12 * np.linalg.solve(MOTOR.A, MOTOR.B)
    response = ct.forced_response(
        MOTOR.sample(dt), inputs=volts, initial_state=equilibrium
    )
    speed, current = response.x + np.array([[0.3], [0.05]]) * random.standard_normal(
        (2, samples)
    )
    current[random.random(samples) < 0.02] = np.nan
    columns = {
        "time": 1.7e9 + response.t,
        "speed": speed,
        "current": current,
        "volts": volts,
    }
    pd.DataFrame(columns).to_csv(path, index=False)


if __name__ == "__main__":
    write_log("motor.csv")

    log = gpi.Trajectory.from_csv(
        "motor.csv", time="time", states=["speed", "current"], inputs=["volts"]
    )
    Q, R = np.diag([1, 0.1]), 1
    model = gpi.identify_model(log)
    result = gpi.lqr_gpi(model, Q, R)
    print(model, result, sep="\n")
    print("Controller inputs:", result.controller().input_labels)
    model.plot().figure.savefig("motor_fit.png")

    figure, ax = plt.subplots(figsize=(5, 3), layout="constrained")
    true_gain = gpi.lqr_reference(MOTOR, Q, R).K
    ax.errorbar(
        log.state_labels,
        (result.K - true_gain)[0],
        1.96 * result.K_std[0],
        fmt="o",
        capsize=4,
    )
    ax.axhline(0, color="k", linestyle=":")
    ax.set(xlim=(-0.5, 1.5), ylabel="learned − true gain", title="95% intervals")
    figure.savefig("motor_gain.png")
    print(
        "The true gain is",
        true_gain,
        "and the figures are in motor_fit.png and motor_gain.png.",
    )
