"""Learn from your own simulator. It has a B and a simulate(), and no A."""

import numpy as np
from scipy.integrate import solve_ivp

import control_gpi as gpi


class TwoMasses:
    """A motor pushes a 1 kg cart, which pulls a 0.5 kg load on a spring."""

    B = ((0.0,), (1.0,), (0.0,), (0.0,))
    state_labels = "cart", "cart speed", "load", "load speed"
    input_labels = ("force",)

    def simulate(self, x0, policy, times):
        def compute_rate(t, x):
            cart, cart_speed, load, load_speed = x
            spring = 20 * (load - cart) + 0.2 * (load_speed - cart_speed)
            return [cart_speed, policy(t, x)[0] + spring, load_speed, -spring / 0.5]

        span = times[0], times[-1]
        tolerances = {"rtol": 1e-10, "atol": 1e-12}
        return solve_ivp(compute_rate, span, x0, t_eval=times, **tolerances).y


if __name__ == "__main__":
    Q = np.diag([0, 1, 100, 1])
    result = gpi.lqr_gpi(TwoMasses(), Q, 1)
    print(result)
    print(gpi.bound_report(result).verdict)

    print("\nA digital controller, for which B is not used:")
    print(gpi.lqr_gpi(TwoMasses(), Q, 1, dt=0.05))

    print("\nThe continuous gain along one trajectory, with no resets:")
    print(gpi.lqr_gpi(TwoMasses(), Q, 1, experiment=gpi.Experiment()))
