"""Hold a temperature, from a log of a heater with dead time and a sensor lag."""

import control as ct
import matplotlib.pyplot as plt
import numpy as np

import control_gpi as gpi

PERIOD, DEAD_TIME, BLOCK_TIME, SENSOR_TIME = 2.0, 16.0, 120.0, 15.0
AMBIENT, DEGREES_PER_PERCENT = 21.0, 0.7

# The true plant, which the learner never sees: from the power in percent to the rise of
# the sensor's temperature.
LAGS = ct.tf(DEGREES_PER_PERCENT, [BLOCK_TIME, 1]) * ct.tf(1, [SENSOR_TIME, 1])
PLANT = ct.ss(
    LAGS.sample(PERIOD) / ct.tf([1, 0], 1, PERIOD) ** round(DEAD_TIME / PERIOD)
)


def run_rig(compute_power, losses, random):
    """Return t, the temperature and the power, from rest at 40%. `losses` is in %."""
    x, rows = np.linalg.solve(np.eye(PLANT.nstates) - PLANT.A, 40 * PLANT.B[:, 0]), []
    for index, loss in enumerate(losses):
        temperature = AMBIENT + PLANT.C[0] @ x + random.normal(0, 0.05)
        power = compute_power(index, temperature)
        rows.append([PERIOD * index, temperature, power])
        x = PLANT.A @ x + PLANT.B[:, 0] * (power - loss + random.normal(0, 1.5))
    return np.transpose(rows)


def main():
    random = np.random.default_rng(0)
    probe = np.repeat(random.choice([20.0, 60.0], 60), 25)
    data = run_rig(lambda index, y: probe[index], np.zeros(1500), random)
    log = gpi.Trajectory(*data, outputs=["temperature"], inputs=["power"])
    model = gpi.identify_model(log)

    # An error of 1 °C costs as much as 10% of power.
    result = gpi.lqg_gpi(model, 1, 1 / 10**2, integral_action=True)
    print(result)

    controller = result.controller(input_limits=(0, 100))
    state, set_point = np.zeros(controller.nstates), 65.0

    def compute_power(index, temperature):
        power = controller.output(0, state, [set_point, temperature])[0]
        state[:] = controller.dynamics(0, state, [set_point, temperature])
        return power

    t, temperature, power = run_rig(compute_power, np.repeat([0, 15], 300), random)
    print(f"\nThe true dead time is {DEAD_TIME:g} s. On the true plant, for a step to")
    print("65 °C and then a loss of 15% of the power:")
    print(f"  spectral radius  {np.abs(result.closed_loop(PLANT).poles()).max():.4f}")
    print(f"  overshoot        {temperature[:300].max() - set_point:.2f} °C")
    print(f"  final error      {temperature[-50:].mean() - set_point:.2f} °C")

    figure, (upper, lower) = plt.subplots(2, sharex=True, layout="constrained")
    upper.plot(t, temperature)
    upper.axhline(set_point, color="k", linestyle=":")
    upper.set(ylabel="temperature in °C", title="A step, and a loss from t = 600 s")
    lower.step(t, power, where="post")
    lower.set(xlabel="time in s", ylabel="power in %")
    figure.savefig("lqg_heater.png")
    print("The figure is in lqg_heater.png.")


if __name__ == "__main__":
    main()
