"""Balance a nonlinear cart-pole, from its linearization about upright."""

import control as ct
import numpy as np

import control_gpi as gpi

CART, BOB, LENGTH, GRAVITY = 1.0, 0.2, 0.5, 9.81


def compute_rate(t, x, u, params):
    """The angle is measured from hanging, so upright is π."""
    _, speed, angle, rate = x
    sin, cos = np.sin(angle), np.cos(angle)
    acceleration = (u[0] + BOB * sin * (LENGTH * rate**2 + GRAVITY * cos)) / (
        CART + BOB * sin**2
    )
    return [speed, acceleration, rate, -(acceleration * cos + GRAVITY * sin) / LENGTH]


NAMES = ["position", "speed", "angle", "rate"]
cart_pole = ct.nlsys(compute_rate, states=NAMES, inputs=["force"], outputs=NAMES)
UPRIGHT = np.array([0, 0, np.pi, 0])

if __name__ == "__main__":
    result = gpi.lqr_gpi(
        cart_pole, np.diag([1, 1, 10, 1]), 0.1, operating_point=(UPRIGHT, [0])
    )
    print(result)

    loop = result.closed_loop(cart_pole)
    response = ct.input_output_response(
        loop, np.linspace(0, 6, 300), 0, [0, 0, np.pi + 0.4, 0]
    )
    response.plot(plot_inputs=False, title="The balanced cart-pole").figure.savefig(
        "cart_pole.png"
    )
    print("The figure is in cart_pole.png.")
