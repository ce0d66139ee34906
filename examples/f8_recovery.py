"""Recover an F-8 from a stall that LQR does not survive.

The model is the longitudinal one of Garrard and Jordan (1977), without its terms in
higher powers of the elevator angle. Angles are in radians.
"""

import control as ct
import numpy as np

import control_gpi as gpi


def compute_derivative(t, x, u, params):
    alpha, theta, q = x
    lift = -0.877 * alpha + 0.47 * alpha**2 + 3.846 * alpha**3 - 0.019 * theta**2
    moment = -0.396 * q - 4.208 * alpha - 0.47 * alpha**2 - 3.564 * alpha**3
    return [
        q * (1 - alpha**2 - 0.088 * alpha) + lift + (0.28 * alpha**2 - 0.215) * u[0],
        q,
        moment + (6.265 * alpha**2 - 20.967) * u[0],
    ]


def check_recovery(closed_loop, angle_degrees):
    """Tell whether the aircraft is back in trim 20 s after this angle of attack."""
    initial_state = [np.radians(angle_degrees), 0, 0]
    with np.errstate(all="ignore"):
        response = ct.input_output_response(
            closed_loop, np.linspace(0, 20, 201), 0, initial_state, ignore_errors=True
        )
    return response.success and np.abs(response.states[:, -1]).max() < 0.01


states = ["angle of attack", "pitch angle", "pitch rate"]
f8 = ct.nlsys(compute_derivative, states=states, inputs=["elevator"])
half_widths = np.array([0.62, 0.5, 0.5])
result = gpi.learn_policy(f8, 0.25, 1, (-half_widths, half_widths), vectorized=True)
print(result)

lqr_loop = ct.nlsys(
    lambda t, x, u, params: f8.dynamics(t, x, -result.K @ x), states=3, inputs=1
)
print("\nangle of attack  LQR       policy")
for angle in 25, 27, 30, 35:
    outcomes = [
        "recovers" if check_recovery(loop, angle) else "stalls"
        for loop in (lqr_loop, result.closed_loop())
    ]
    print(f"{angle:>14}°  {outcomes[0]:<8}  {outcomes[1]}")

result.plot_response([np.radians(35), 0, 0], 8).figure.savefig("f8_response.png")
result.plot_stabilized_set().figure.savefig("f8_stabilized_set.png")
print("Wrote f8_response.png and f8_stabilized_set.png")
