"""Position a load on a flexible joint, from a log of its two encoders.

The encoders have 4096 counts, the amplifier saturates at 3 V, and the controller's
output will be applied one sample late, which the logged probe was not.
"""

import control as ct
import matplotlib.pyplot as plt
import numpy as np

import control_gpi as gpi

PERIOD, LIMIT, RESOLUTION = 0.005, 3.0, 2 * np.pi / 4096
MOTOR_INERTIA, LOAD_INERTIA, STIFFNESS, DAMPING = 0.004, 0.006, 4.0, 0.004
FRICTION, TORQUE_PER_VOLT = 0.03, 0.12

# The true plant, which the learner never sees. The state is two angles and their rates.
MOTOR_TORQUE = np.array([-STIFFNESS, STIFFNESS, -DAMPING - FRICTION, DAMPING])
LOAD_TORQUE = np.array([STIFFNESS, -STIFFNESS, DAMPING, -DAMPING])
PLANT = ct.ss(
    np.vstack(
        [np.eye(2, 4, 2), MOTOR_TORQUE / MOTOR_INERTIA, LOAD_TORQUE / LOAD_INERTIA]
    ),
    [[0], [0], [TORQUE_PER_VOLT / MOTOR_INERTIA], [0]],
    np.eye(2, 4),
    0,
)


def run_rig(compute_volts, loads, random, delay_samples=0):
    """Return t, the encoder readings and the volts. `loads` is a torque, in volts."""
    sampled, x, rows = PLANT.sample(PERIOD), np.zeros(4), []
    queue = [0.0] * delay_samples
    for index, load in enumerate(loads):
        angles = RESOLUTION * np.round(sampled.C @ x / RESOLUTION)
        queue.append(np.clip(compute_volts(index, angles), -LIMIT, LIMIT))
        rows.append([PERIOD * index, *angles, queue[-1]])
        x = sampled.A @ x + sampled.B[:, 0] * (
            queue.pop(0) + load + random.normal(0, 0.05)
        )
    t, *angles, volts = np.transpose(rows)
    return t, np.array(angles), volts


def main():
    random = np.random.default_rng(0)
    probe = np.repeat(random.choice([-1.0, 1.0], 200), 15)
    data = run_rig(lambda index, y: probe[index] - 2 * y[0], np.zeros(3000), random)
    log = gpi.Trajectory(*data, outputs=["motor", "load"], inputs=["volts"])

    # An error of 0.1 rad at the load costs as much as 2 V.
    Q, R = np.diag([0, 1 / 0.1**2]), 1 / 2**2
    result = gpi.lqg_gpi(log, Q, R, integral_action=["load"], delay=PERIOD)
    print(result)

    controller = result.controller(input_limits=(-LIMIT, LIMIT))
    state, set_point = np.zeros(controller.nstates), 3.0

    def compute_volts(index, angles):
        signals = [set_point, set_point, *angles]
        volts = controller.output(0, state, signals)[0]
        state[:] = controller.dynamics(0, state, signals)
        return volts

    loads = np.repeat([0.0, 1.0], 400)
    t, angles, volts = run_rig(compute_volts, loads, random, delay_samples=1)
    print("\nOn the true plant, for a step of 3 rad and then a load of 1 V:")
    print(f"  spectral radius  {np.abs(result.closed_loop(PLANT).poles()).max():.4f}")
    print(f"  overshoot        {angles[1, :400].max() / set_point - 1:.1%}")
    print(f"  final error      {angles[1, -100:].mean() - set_point:.4f} rad")

    figure, (upper, lower) = plt.subplots(2, sharex=True, layout="constrained")
    upper.plot(t, angles.T, label=result.output_labels)
    upper.axhline(set_point, color="k", linestyle=":")
    upper.set(ylabel="angle in rad", title="A step, and a load from t = 2 s")
    upper.legend()
    lower.step(t, volts, where="post")
    lower.set(xlabel="time in s", ylabel="volts")
    figure.savefig("lqg_flexible_servo.png")
    print("The figure is in lqg_flexible_servo.png.")


if __name__ == "__main__":
    main()
