"""Nonlinear control problems, and an independent simulation of their policies."""

import json
from collections.abc import Callable
from dataclasses import dataclass

import control as ct
import numpy as np

import control_gpi as gpi
from tests.support.plants import SHARED

REFERENCE_COSTS = SHARED / "nonlinear" / "optimal_costs.json"


@dataclass(frozen=True)
class NonlinearProblem:
    """dx/dt = derivative(x, u) with diagonal weights, on the box ±half_widths."""

    derivative: Callable
    state_weights: tuple
    input_weights: tuple
    half_widths: tuple
    input_limit: float | None = None
    optimal_input: Callable | None = None
    step: float = 0.02

    @property
    def Q(self):
        return np.diag(np.array(self.state_weights, float))

    @property
    def R(self):
        return np.diag(np.array(self.input_weights, float))

    @property
    def region(self):
        return -np.array(self.half_widths, float), np.array(self.half_widths, float)

    @property
    def input_limits(self):
        limit = self.input_limit
        return None if limit is None else (-limit, limit)

    def create_system(self):
        return ct.nlsys(
            lambda t, x, u, params: self.derivative(x, u),
            states=len(self.Q),
            inputs=len(self.R),
        )

    def learn_policy(self, **options):
        """Call the learner with its defaults, but vectorized."""
        arguments = self.Q, self.R, self.region, self.input_limits
        options = {"vectorized": True} | options
        return gpi.learn_policy(self.create_system(), *arguments, **options)

    def sample_states(self, count, seed=12345):
        rng = np.random.default_rng(seed)
        return rng.uniform(*self.region, (count, len(self.Q))).T

    def compute_policy_error(self, result):
        """Return the largest error against the closed form, over its largest input."""
        x = self.sample_states(1000)
        expected = self.optimal_input(x)
        return np.abs(result.compute_input(x) - expected).max() / np.abs(expected).max()

    def create_saturated_lqr(self):
        """Return the baseline policy, from python-control's own Riccati solver."""
        linear = self.create_system().linearize(0, 0, eps=1e-8)
        K = ct.lqr(linear, self.Q, self.R)[0]
        return lambda x: np.clip(-K @ x, *self.input_limits or (None, None))

    def simulate_costs(self, compute_input, initial_states, duration=40):
        """Return each column's cost by fixed-step RK4; inf if it does not converge."""
        half_widths, step = np.array(self.half_widths)[:, None], self.step

        def compute_rates(z):
            x = np.nan_to_num(z[:-1]).clip(-1e3 * half_widths, 1e3 * half_widths)
            u = compute_input(x)
            cost = np.vecdot(x, self.Q @ x, axis=0) + np.vecdot(u, self.R @ u, axis=0)
            return np.vstack([self.derivative(x, u), cost])

        z = np.pad(np.array(initial_states, float), ((0, 1), (0, 0)))
        costs, active = np.full(z.shape[1], np.inf), np.arange(z.shape[1])
        for _ in range(round(duration / step)):
            first = compute_rates(z)
            second = compute_rates(z + step / 2 * first)
            third = compute_rates(z + step / 2 * second)
            fourth = compute_rates(z + step * third)
            z = z + step / 6 * (first + 2 * second + 2 * third + fourth)
            radius = np.abs(z[:-1] / half_widths).max(axis=0)
            costs[active[radius < 2e-4]] = z[-1, radius < 2e-4]
            is_running = (radius >= 2e-4) & (radius < 100)
            z, active = z[:, is_running], active[is_running]
            if not len(active):
                break
        return costs


def load_reference_costs(name):
    """Return initial states as columns, and their open-loop optimal costs."""
    entry = json.loads(REFERENCE_COSTS.read_text("utf-8"))[name]
    return np.transpose(entry["initial_states"]), np.array(entry["optimal_costs"])


def compute_cubic_derivative(x, u):
    return np.array([x[0] ** 3 + u[0]])


def compute_cosine_derivative(x, u):
    a, b = x
    c = np.cos(2 * a) + 2
    return np.array([b - a, -a / 2 - b * (1 - c**2) / 2 + c * u[0]])


def compute_spring_derivative(x, u):
    y, v = x
    return np.array([v, (-3 * y - 2 * y**3 - 2 * v + u[0]) / 5])


def compute_van_der_pol_derivative(x, u):
    y, v = x
    return np.array([v, 2 * (1 - y**2) * v - y + 1.5 * u[0]])


def compute_pendulum_derivative(x, u):
    angle, rate = x
    return np.array([rate, 9.81 * np.sin(angle) - 0.1 * rate + u[0]])


def compute_f8_derivative(x, u):
    a, pitch, q = x
    lift = -0.877 * a + 0.47 * a**2 + 3.846 * a**3 - 0.019 * pitch**2
    moment = -0.396 * q - 4.208 * a - 0.47 * a**2 - 3.564 * a**3
    return np.array(
        [
            q * (1 - a**2 - 0.088 * a) + lift + (0.28 * a**2 - 0.215) * u[0],
            q,
            moment + (6.265 * a**2 - 20.967) * u[0],
        ]
    )


def compute_cart_pole_derivative(x, u):
    _, angle, speed, rate = x
    sin, cos = np.sin(angle), np.cos(angle)
    force = u[0] + 0.2 * sin * (0.5 * rate**2 - 9.81 * cos)
    acceleration = force / (1 + 0.2 * sin**2)
    return np.array([speed, rate, acceleration, 2 * (9.81 * sin - acceleration * cos)])


def compute_attitude_derivative(x, u):
    a, b, c, p, q, r = x
    diagonal, dot = (1 - a * a - b * b - c * c) / 2, a * p + b * q + c * r
    return np.array(
        [
            (diagonal * p + b * r - c * q + a * dot) / 2,
            (diagonal * q + c * p - a * r + b * dot) / 2,
            (diagonal * r + a * q - b * p + c * dot) / 2,
            (u[0] - q * r) / 2,
            (u[1] + 2 * p * r) / 3,
            (u[2] - p * q) / 4,
        ]
    )


def compute_compressor_derivative(x, u):
    """Moore–Greitzer surge model without stall: mass flow and pressure rise."""
    flow, pressure = x
    return np.array([-pressure - 1.5 * flow**2 - 0.5 * flow**3, flow - u[0]])


def compute_lorenz_derivative(x, u):
    """Lorenz convection loop with a heat input, at a Rayleigh ratio of 28."""
    a, b, c = x
    return np.array([10 * (b - a), a * (28 - c) - b + u[0], a * b - 8 / 3 * c])


def compute_arm_derivative(x, u):
    """Horizontal arm of two unit links, with a unit mass at the end of each."""
    _, elbow, shoulder_rate, elbow_rate = x
    sin, cos = np.sin(elbow + 1), np.cos(elbow + 1)
    first = u[0] + sin * elbow_rate * (2 * shoulder_rate + elbow_rate)
    second = u[1] - sin * shoulder_rate**2
    determinant = 2 - cos**2
    return np.array(
        [
            shoulder_rate,
            elbow_rate,
            (first - (1 + cos) * second) / determinant,
            ((3 + 2 * cos) * second - (1 + cos) * first) / determinant,
        ]
    )


PROBLEMS = {
    "cubic": NonlinearProblem(
        compute_cubic_derivative,
        (1,),
        (1,),
        (2,),
        optimal_input=lambda x: -(x**3) - x * np.sqrt(1 + x**4),
    ),
    "cosine": NonlinearProblem(
        compute_cosine_derivative,
        (1, 1),
        (1,),
        (2, 2),
        optimal_input=lambda x: -(np.cos(2 * x[:1]) + 2) * x[1:],
    ),
    "spring": NonlinearProblem(compute_spring_derivative, (5, 3), (2,), (3, 3)),
    "van_der_pol": NonlinearProblem(
        compute_van_der_pol_derivative, (0.25, 0.5), (2,), (3, 4), 1
    ),
    "pendulum": NonlinearProblem(
        compute_pendulum_derivative, (10, 1), (0.5,), (1.5, 2), 12
    ),
    "swing_up": NonlinearProblem(
        compute_pendulum_derivative, (10, 1), (0.5,), (np.pi, 4), 5
    ),
    "f8": NonlinearProblem(compute_f8_derivative, (0.25,) * 3, (1,), (0.62, 0.5, 0.5)),
    "cart_pole": NonlinearProblem(
        compute_cart_pole_derivative, (1, 10, 1, 1), (0.1,), (1, 1, 1, 2)
    ),
    "attitude": NonlinearProblem(
        compute_attitude_derivative,
        (4, 4, 4, 1, 1, 1),
        (1, 1, 1),
        (0.6, 0.6, 0.6, 1, 1, 1),
    ),
}

# No default of learn_policy was chosen from the results on these.
HELD_OUT_PROBLEMS = {
    "compressor": NonlinearProblem(
        compute_compressor_derivative, (1, 1), (1,), (2, 2), 2
    ),
    "lorenz": NonlinearProblem(
        compute_lorenz_derivative, (1, 1, 1), (0.1,), (15, 15, 20), step=0.004
    ),
    "arm": NonlinearProblem(
        compute_arm_derivative, (10, 10, 1, 1), (1, 1), (1, 1, 1.5, 1.5), 6
    ),
}
