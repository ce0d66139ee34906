"""Five families of rigs with hidden states, their logs, and the cost of a controller.

The plants come from physical equations with random parameters. The optimum and the
costs use scipy's direct solvers, and no code of the package.
"""

from dataclasses import dataclass, replace

import control as ct
import numpy as np
import scipy.linalg

import control_gpi as gpi
from tests.support.plants import discretize_plant, simulate_recursion

# The standard deviation of the white input disturbance, relative to the ±1 probe, is
# log-uniform in this range.
DISTURBANCE_RANGE = 0.015, 0.15


@dataclass(frozen=True)
class Rig:
    """x⁺ = Ax + B(u + w) and y = Cx + v, with the dead time as states."""

    A: np.ndarray
    B: np.ndarray
    C: np.ndarray
    dt: float
    dwell: int
    """The number of samples for which each level of the probe is held."""
    needs_feedback: bool
    disturbance_std: np.ndarray | float = 0.0
    sensor_std: np.ndarray | float = 0.0

    @classmethod
    def from_continuous(cls, A, B, C, dt, delays, dwell, needs_feedback=False):
        """Sample a plant, and delay each input by a whole number of samples."""
        A, B, C = (np.array(X, float) for X in (A, B, C))
        F, G, _ = discretize_plant(A, B, dt)
        for j, delay in enumerate(delays):
            for _ in range(delay):
                F, C = np.pad(F, (0, 1)), np.pad(C, ((0, 0), (0, 1)))
                G = np.pad(G, ((0, 1), (0, 0)))
                F[:, -1], G[:, j] = G[:, j], np.eye(len(F))[-1]
        return cls(F, G, C, dt, dwell, needs_feedback)

    @property
    def system(self):
        return ct.ss(self.A, self.B, self.C, 0, self.dt)

    @property
    def noise_covariances(self):
        """The covariances of w and v."""
        stds = self.disturbance_std, self.sensor_std
        sizes = self.B.shape[1], len(self.C)
        return [np.eye(size) * std**2 for size, std in zip(sizes, stds, strict=True)]

    def design_optimum(self, Q, R):
        """Return (A, B, C, D) of the LQG controller with the current estimator."""
        (A, B, C), (W, V) = (self.A, self.B, self.C), self.noise_covariances
        P = scipy.linalg.solve_discrete_are(A, B, C.T @ Q @ C, R)
        K = np.linalg.solve(R + B.T @ P @ B, B.T @ P @ A)
        X = scipy.linalg.solve_discrete_are(A.T, C.T, B @ W @ B.T, V)
        M = np.linalg.solve(C @ X @ C.T + V, C @ X).T
        correct = np.eye(len(A)) - M @ C
        return (A - B @ K) @ correct, (A - B @ K) @ M, -K @ correct, -K @ M

    def close_loop(self, feedback):
        """Return the maps from [x, controller, w, v] to the update and to [Cx, u]."""
        Ac, Bc, Cc, Dc = feedback
        sizes = len(self.A), len(Ac), self.B.shape[1], len(self.C)
        x, z, w, v = np.split(np.eye(sum(sizes)), np.cumsum(sizes[:-1]))
        y = self.C @ x + v
        u = Cc @ z + Dc @ y
        update = np.vstack([self.A @ x + self.B @ (u + w), Ac @ z + Bc @ y])
        return update, np.vstack([self.C @ x, u])

    def compute_spectral_radius(self, feedback):
        update = self.close_loop(feedback)[0]
        return np.abs(np.linalg.eigvals(update[:, : len(update)])).max()

    def compute_cost(self, feedback, Q, R):
        """Return the stationary mean of y'Qy + u'Ru, with y free of sensor noise."""
        if self.compute_spectral_radius(feedback) >= 1:
            return np.inf
        update, signals = self.close_loop(feedback)
        F, G = np.hsplit(update, [len(update)])
        noise = scipy.linalg.block_diag(*self.noise_covariances)
        F, (scale, _) = scipy.linalg.matrix_balance(F, permute=False, separate=True)
        G = G / scale[:, None]
        X = scipy.linalg.solve_discrete_lyapunov(F, G @ noise @ G.T, method="bilinear")
        X = scipy.linalg.block_diag(X * np.outer(scale, scale), noise)
        return np.trace(scipy.linalg.block_diag(Q, R) @ signals @ X @ signals.T)


@dataclass(frozen=True)
class RigCase:
    """A rig with its noise, a log of it, and weights."""

    rig: Rig
    log: gpi.Trajectory
    Q: np.ndarray
    R: np.ndarray

    def compute_excess_cost(self, feedback):
        """Return the cost on the true plant over that of its LQG controller, less 1."""
        optimum = self.rig.design_optimum(self.Q, self.R)
        costs = [self.rig.compute_cost(x, self.Q, self.R) for x in (feedback, optimum)]
        return costs[0] / costs[1] - 1


def extract_feedback(controller):
    """Return (A, B, C, D) from y alone, of a controller with the inputs [yd, y]."""
    p = controller.ninputs // 2
    return controller.A, controller.B[:, p:], controller.C, controller.D[:, p:]


def create_flexible_servo(random):
    """A motor and a load on a spring, with an encoder on the load."""
    motor, load = random.uniform(0.5, 2, 2) * 0.01
    stiffness, damping = random.uniform(3, 10), random.uniform(0.01, 0.03)
    friction, torque = random.uniform(0.02, 0.08), random.uniform(0.1, 0.3)
    A = np.eye(4, k=2)
    A[2] = np.array([-stiffness, stiffness, -damping - friction, damping]) / motor
    A[3] = np.array([stiffness, -stiffness, damping, -damping]) / load
    B, delays = [[0], [0], [torque / motor], [0]], [random.integers(0, 3)]
    return Rig.from_continuous(A, B, [[0, 1, 0, 0]], 0.01, delays, 10, True)


def create_heater(random):
    """An element that warms a block, read by a sensor with a lag."""
    element, block, sensor = random.uniform([8, 40, 3], [20, 120, 10])
    A = np.diag([-1 / element, -1 / block, -1 / sensor]) + np.diag(
        [1 / block, 1 / sensor], -1
    )
    B = [[random.uniform(0.4, 1.2) / element], [0], [0]]
    return Rig.from_continuous(A, B, [[0, 0, 1]], 2.0, [random.integers(1, 9)], 15)


def create_cart_pole(random):
    """An inverted pendulum on a cart, with the position and the angle measured."""
    cart, pole, length, friction = random.uniform(
        [0.5, 0.1, 0.4, 0.5], [1.5, 0.3, 1, 3]
    )
    acceleration = np.array([0, -pole * 9.81, -friction, 0, 1]) / cart
    rows = np.array([acceleration, (9.81 * np.eye(5)[1] - acceleration) / length])
    A, B = np.vstack([np.eye(2, 4, 2), rows[:, :4]]), [[0], [0], *rows[:, 4:]]
    return Rig.from_continuous(
        A, B, np.eye(2, 4), 0.02, [random.integers(0, 2)], 10, True
    )


def create_quadruple_tank(random):
    """Four tanks on two pumps, with the two lower levels measured."""
    times, splits = random.uniform([50, 70, 20, 25], [70, 100, 40, 55]), np.ones(2)
    splits *= random.choice([0.35, 0.7]) + random.uniform(-0.05, 0.05, 2)
    A = np.diag(-1 / times) + np.diag(1 / times[2:], 2)
    B = 0.11 * np.vstack([np.diag(splits), np.diag(1 - splits)[::-1]])
    return Rig.from_continuous(A, B, np.eye(2, 4), 3.0, random.integers(0, 4, 2), 12)


def create_levitator(random):
    """A ball under a magnet whose coil has a lag, with the gap measured."""
    gap, coil_time = random.uniform([0.01, 0.005], [0.03, 0.015])
    rate = 2 * 9.81 / gap
    A = [
        [0, 1, 0],
        [rate, 0, -2 * 9.81 / random.uniform(5, 10)],
        [0, 0, -1 / coil_time],
    ]
    B, delays = [[0], [0], [1 / coil_time]], [random.integers(0, 3)]
    return Rig.from_continuous(A, B, [[1, 0, 0]], 0.002, delays, 10, True)


FAMILIES = (
    create_flexible_servo,
    create_heater,
    create_cart_pole,
    create_quadruple_tank,
    create_levitator,
)


def create_rig_case(seed, sample_count=3000, noise=0.01, disturbance=1.0):
    """Return a rig of the family seed % 5, logged under a probe of ±1 steps.

    `noise` is relative to each output's standard deviation, and `disturbance` to
    DISTURBANCE_RANGE. Q is the inverse variance of the logged outputs, and R is 0.01 to
    1 times that of the inputs.
    """
    random = np.random.default_rng(seed)
    rig = FAMILIES[seed % len(FAMILIES)](random)
    p, m = len(rig.C), rig.B.shape[1]
    feedback = np.zeros((0, 0)), np.zeros((0, p)), np.zeros((m, 0)), np.zeros((m, p))
    if rig.needs_feedback:
        # The existing controller is a low-gain design, in units of the response at the
        # frequency of the probe.
        gain = np.abs(rig.system(np.exp(0.5j / rig.dwell), squeeze=False)).max(axis=1)
        tuning = replace(rig, disturbance_std=1.0, sensor_std=0.3 * gain)
        feedback = tuning.design_optimum(np.diag(gain**-2), np.eye(m))
    levels = random.choice([-1.0, 1.0], (sample_count // rig.dwell + 1, m))
    probe = np.repeat(levels, rig.dwell, axis=0)[:sample_count]
    level = np.exp(np.random.default_rng([seed, 1]).uniform(*np.log(DISTURBANCE_RANGE)))
    rig = replace(rig, disturbance_std=level * disturbance)
    y, u = simulate_rig(rig, feedback, probe, random)
    rig = replace(rig, sensor_std=noise * y.std(axis=1))
    y, u = simulate_rig(rig, feedback, probe, random)
    log = gpi.Trajectory(rig.dt * np.arange(sample_count), y, u)
    R = 10 ** random.uniform(-2, 0) * np.diag(1 / u.var(axis=1))
    return RigCase(rig, log, np.diag(1 / y.var(axis=1)), R)


def simulate_rig(rig, feedback, probe, random):
    """Return the measured y and the applied u, with a probe (samples, m) in u."""
    update, signals = rig.close_loop(feedback)
    w = rig.disturbance_std * random.standard_normal(probe.shape)
    v = rig.sensor_std * random.standard_normal((len(probe), len(rig.C)))
    drive, (F, G) = np.hstack([probe + w, v]), np.hsplit(update, [len(update)])
    states = simulate_recursion(F, drive @ G.T)
    values = np.hstack([states, drive]) @ signals.T + np.hstack([v, probe])
    return np.vsplit(values.T, [len(rig.C)])
