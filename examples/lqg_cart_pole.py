"""Replace the PID of a nonlinear cart-pole, from a log of its position and angle."""

import matplotlib.pyplot as plt
import numpy as np

import control_gpi as gpi

PERIOD, LIMIT = 0.01, 15.0
CART_MASS, BOB_MASS, LENGTH, GRAVITY, FRICTION = 1.0, 0.2, 0.5, 9.81, 0.8


def compute_rate(x, force):
    """The true plant, which the learner never sees. The angle is 0 when upright."""
    _, speed, angle, rate = x
    sin, cos = np.sin(angle), np.cos(angle)
    push = (
        force - FRICTION * speed + BOB_MASS * sin * (LENGTH * rate**2 - GRAVITY * cos)
    )
    acceleration = push / (CART_MASS + BOB_MASS * sin**2)
    return np.array(
        [speed, acceleration, rate, (GRAVITY * sin - acceleration * cos) / LENGTH]
    )


def run_rig(compute_force, sample_count, seed):
    """Return t, the measured position and angle, and the force, under random gusts."""
    random, x, rows = np.random.default_rng(seed), np.zeros(4), []
    for index in range(sample_count):
        y = x[::2] + random.normal(0, [0.0005, 0.0005])
        force = np.clip(compute_force(index, y), -LIMIT, LIMIT)
        rows.append([PERIOD * index, *y, force])
        total = force + random.normal(0, 0.2)
        x = x + PERIOD * compute_rate(x + PERIOD / 2 * compute_rate(x, total), total)
    t, *y, force = np.transpose(rows)
    return t, np.array(y), force


def create_pid(set_points, probe):
    """Return the existing controller: a PID on the position, and a PD on the angle."""
    filtered, integral = np.zeros(2), np.zeros(1)

    def compute_force(index, y):
        rates, error = (y - filtered) / 0.03, y[0] - set_points[index]
        filtered[:] += PERIOD * rates
        integral[:] += PERIOD * error
        feedback = 0.5 * integral[0] + 2 * error + 40 * y[1] + np.dot([4, 8], rates)
        return feedback + probe[index]

    return compute_force


def create_lqg(controller, set_points):
    state = np.zeros(controller.nstates)

    def compute_force(index, y):
        signals = [set_points[index], 0, *y]
        force = controller.output(0, state, signals)[0]
        state[:] = controller.dynamics(0, state, signals)
        return force

    return compute_force


def main():
    probe = np.repeat(np.random.default_rng(0).choice([-1.0, 1.0], 200), 15)
    data = run_rig(create_pid(np.zeros(3000), probe), 3000, seed=1)
    log = gpi.Trajectory(*data, outputs=["position", "angle"], inputs=["force"])

    # 10 cm, 0.05 rad and 2 N cost the same.
    Q, R = np.diag([1 / 0.1**2, 1 / 0.05**2]), 1 / 2**2
    result = gpi.lqg_gpi(
        log, Q, R, integral_action=["position"], operating_point=([0, 0], 0)
    )
    print(result)

    controller = result.controller(input_limits=(-LIMIT, LIMIT))
    set_points = np.repeat([0, 0.3], [3000, 1000])
    laws = {
        "PID": create_pid(set_points, np.zeros(4000)),
        "LQG": create_lqg(controller, set_points),
    }
    figure, axes = plt.subplots(3, sharex=True, layout="constrained")
    print("\nOn the true plant, the cost at rest and the error after a step of 0.3 m:")
    for name, compute_force in laws.items():
        t, y, force = run_rig(compute_force, 4000, seed=2)
        cost = np.mean((Q.diagonal() @ y**2 + R * force**2)[:3000])
        print(f"  {name}  {cost:.4f}  {y[0, -300:].mean() - 0.3:+.4f} m")
        for ax, values in zip(axes, [*y, force], strict=True):
            ax.plot(t[2700:], values[2700:], label=name, linewidth=1)
    for ax, label in zip(
        axes, ["position in m", "angle in rad", "force in N"], strict=True
    ):
        ax.set_ylabel(label)
    axes[0].legend()
    axes[2].set_xlabel("time in s")
    figure.savefig("lqg_cart_pole.png")
    print("The figure is in lqg_cart_pole.png.")


if __name__ == "__main__":
    main()
