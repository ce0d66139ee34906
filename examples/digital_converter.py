"""The paper's converter under a digital controller with a period of 200 µs."""

import control as ct
import matplotlib.pyplot as plt
import numpy as np
from paper import Q, R, converter

import control_gpi as gpi

DT = 200e-6
plant = converter()

continuous = gpi.lqr_gpi(plant, Q, R)
digital = gpi.lqr_gpi(plant, Q, R, dt=DT)
delayed = gpi.lqr_gpi(plant, Q, R, dt=DT, delay=DT / 2)
print(delayed)

held = plant.sample(DT)
held_loop = held.A - held.B @ continuous.K
radius = np.abs(np.linalg.eigvals(held_loop)).max()
print(f"Spectral radius of the continuous gain, held for 200 µs: {radius:.2f}")
print(f"Spectral radius of the digital gain: {np.abs(digital.E).max():.2f}")
print(gpi.bound_report(digital).verdict)

loops = {
    "continuous gain, held": ct.ss(held_loop, held.B, held.C, 0, DT),
    "digital gain": digital.closed_loop(),
    "digital gain, 100 µs of delay": delayed.closed_loop(),
}
figure, ax = plt.subplots(figsize=(6.4, 3.6), layout="constrained")
for label, loop in loops.items():
    response = ct.initial_response(loop, DT * np.arange(13), np.eye(loop.nstates)[1])
    error = np.abs(response.states[1])
    ax.semilogy(1e3 * response.time, error, "o-", markersize=4, label=label)
ax.set(xlabel="time (ms)", ylabel="size of the voltage error (V)")
ax.grid(alpha=0.3)
ax.legend()
figure.savefig("digital_converter.png")
print("Wrote digital_converter.png")
