"""A steering controller for a vehicle, scheduled on its speed and its heading."""

import control as ct
import matplotlib.pyplot as plt
import numpy as np

import control_gpi as gpi

WHEELBASE = 3.0


def compute_rate(t, x, u, params):
    heading, (speed, steering) = x[2], u
    turn_rate = speed / WHEELBASE * np.tan(steering)
    return [speed * np.cos(heading), speed * np.sin(heading), turn_rate]


vehicle = ct.nlsys(
    compute_rate, states=["x", "y", "heading"], inputs=["speed", "steering"]
)

# One linearization for each point of the schedule, and all the gains in one call.
points = np.array(
    [(v, h) for v in np.linspace(2, 20, 10) for h in np.linspace(-1, 1, 9)]
)
models = [vehicle.linearize([0, 0, heading], [speed, 0]) for speed, heading in points]
result = gpi.lqr_gpi_batch(
    [model.A for model in models], [model.B for model in models], 1, np.diag([1, 100])
)
print(result)

# The controller's inputs are xd, ud and the state. It is scheduled on ud[0] and xd[2].
controller, loop = ct.create_statefbk_iosystem(
    vehicle, (list(result.K), points), gainsched_indices=[3, 2]
)

figure, ax = plt.subplots(figsize=(6.4, 3.6), layout="constrained")
time = np.linspace(0, 4, 200)
for speed in 4, 9, 18:
    reference = [speed * time, 0, 0, speed, 0]
    response = ct.input_output_response(loop, time, reference, [0, 1, 0])
    ax.plot(time, response.outputs[1], label=f"{speed} m/s")
    print(
        f"At {speed} m/s the offset falls from 1 m to {response.outputs[1, -1]:.0e} m."
    )
ax.set(xlabel="time (s)", ylabel="offset from the lane (m)")
ax.grid(alpha=0.3)
ax.legend()
figure.savefig("gain_schedule.png")
print("Wrote gain_schedule.png")
