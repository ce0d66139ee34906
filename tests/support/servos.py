"""Servos whose logged position and speed are not their whole state."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg

import control_gpi as gpi
from tests.support import rivals
from tests.support.plants import discretize_plant, simulate_recursion

HIDDEN_KINDS = (
    "none",
    "resonance",
    "actuator",
    "dead_time",
    "sensor_filter",
    "differenced_speed",
)


@dataclass(frozen=True)
class SampledPlant:
    """x⁺ = Ax + Bu and y = Cx, at a period dt."""

    A: np.ndarray
    B: np.ndarray
    C: np.ndarray
    dt: float

    @classmethod
    def from_continuous(cls, A, B, C, dt):
        A, B, C = (np.array(X, float, ndmin=2) for X in (A, B, C))
        return cls(*discretize_plant(A, B, dt)[:2], C, dt)

    def delay_input(self, samples):
        """Return the plant whose one input acts `samples` later."""
        n = len(self.A)
        system = scipy.linalg.block_diag(np.hstack([self.A, self.B]), np.eye(samples))
        C = np.pad(self.C, ((0, 0), (0, samples)))
        return SampledPlant(system[:, : n + samples], system[:, -1:], C, self.dt)

    def difference_speed(self, samples):
        """Return the plant whose second output is a difference of its first."""
        n = len(self.A)
        A = scipy.linalg.block_diag(self.A, np.eye(samples, k=-1))
        A[n, :n] = self.C[0]
        position = np.pad(self.C[0], (0, samples))
        speed = (position - np.eye(len(A))[-1]) / (samples * self.dt)
        B = np.pad(self.B, ((0, samples), (0, 0)))
        return SampledPlant(A, B, np.array([position, speed]), self.dt)

    def compute_radius(self, K):
        """Return the spectral radius under u = −Ky."""
        return np.abs(np.linalg.eigvals(self.A - self.B @ K @ self.C)).max()

    def simulate_log(self, random, K0=None, noise=0.01, samples=3000):
        """Return a log under u = −K0·y + ±1 steps. `noise` is a relative level."""
        K0 = np.zeros((1, len(self.C))) if K0 is None else np.atleast_2d(K0)
        probe = np.repeat(random.choice([-1.0, 1.0], samples // 25 + 1), 25)[:samples]
        F, probe = self.A - self.B @ K0 @ self.C, probe[:, None]
        y = simulate_recursion(F, probe @ self.B.T) @ self.C.T
        errors = noise * y.std(axis=0) * random.standard_normal(y.shape)
        y += errors - simulate_recursion(F, errors @ (self.B @ K0).T) @ self.C.T
        return gpi.Trajectory(self.dt * np.arange(samples), y.T, (probe - y @ K0.T).T)


def create_rigid_servo(damping, gain, dt=0.01):
    """x'' = −damping·x' + gain·u."""
    A = [[0, 1], [0, -damping]]
    return SampledPlant.from_continuous(A, [[0], [gain]], np.eye(2), dt)


def create_resonant_servo(damping, gain, frequency, ratio, coupling):
    """A rigid mode x and a flexible mode z, measured as x + coupling·z."""
    flexible = [[0, 1], [-(frequency**2), -2 * ratio * frequency]]
    A = scipy.linalg.block_diag([[0, 1], [0, -damping]], flexible)
    C = np.hstack([np.eye(2), coupling * np.eye(2)])
    return SampledPlant.from_continuous(A, [[0], [gain], [0], [gain]], C, 0.01)


def create_actuated_servo(damping, gain, frequency, ratio=0.7):
    """A rigid servo behind a second-order actuator."""
    actuator = [[0, 1], [-(frequency**2), -2 * ratio * frequency]]
    A = scipy.linalg.block_diag([[0, 1], [0, -damping]], actuator)
    A[1, 2] = gain
    B = [[0], [0], [0], [frequency**2]]
    return SampledPlant.from_continuous(A, B, np.eye(2, 4), 0.01)


def create_filtered_servo(damping, gain, bandwidth):
    """A rigid servo whose speed sensor has a first-order filter."""
    A = [[0, 1, 0], [0, -damping, 0], [0, bandwidth, -bandwidth]]
    return SampledPlant.from_continuous(A, [[0], [gain], [0]], np.eye(3)[::2], 0.01)


def create_heater(delay):
    """x' = (0.7u − x)/160 at dt = 1, with `delay` samples of dead time."""
    return SampledPlant.from_continuous(-1 / 160, 0.7 / 160, 1, 1.0).delay_input(delay)


def create_servo_case(seed):
    """Return a hidden kind, a servo of that kind, its log, Q, R, and the rigid gain."""
    random, K0 = np.random.default_rng([seed, 2]), np.array([[1, 0.5]])
    kind = HIDDEN_KINDS[seed % len(HIDDEN_KINDS)]
    while True:
        damping, gain = random.uniform(0.5, 3), random.uniform(3, 10)
        frequency, plant = random.uniform(25, 120), create_rigid_servo(damping, gain)
        match kind:
            case "resonance":
                coupling = random.choice([-1, 1]) * random.uniform(0.03, 0.3)
                ratio = random.uniform(0.01, 0.05)
                plant = create_resonant_servo(damping, gain, frequency, ratio, coupling)
            case "actuator":
                plant = create_actuated_servo(damping, gain, frequency)
            case "dead_time":
                plant = plant.delay_input(random.integers(1, 6))
            case "sensor_filter":
                plant = create_filtered_servo(damping, gain, frequency)
            case "differenced_speed":
                plant = plant.difference_speed(random.integers(1, 11))
        if plant.compute_radius(K0) < 1:
            break
    log = plant.simulate_log(random, K0, noise=10 ** random.uniform(-2.7, -1.7))
    Q, R = np.diag([100.0, 1]), 10 ** random.uniform(-3, 0)
    units = np.diag([10.0, 1])
    A = units @ np.array([[0, 1], [0, -damping]]) @ np.linalg.inv(units)
    K = (
        rivals.compute_lqr_gain(A, np.array([[0], [gain / np.sqrt(R)]]))
        @ units
        / np.sqrt(R)
    )
    return kind, plant, log, Q, R, K


def simulate_nonlinear_log(
    compute_rate, K0, random, noise, amplitude=1.0, samples=3000
):
    """Return a log of x' = compute_rate(x, u) under u = −K0·y + steps, at dt = 0.01.

    `noise` is the standard deviation of each sensor.
    """
    probe = amplitude * np.repeat(random.choice([-1.0, 1.0], samples // 25), 25)
    y, x = random.normal(0, noise, (samples, len(K0))), np.zeros(len(K0))
    for k in range(samples):
        y[k] += x
        probe[k] -= K0 @ y[k]
        for _ in range(4):
            middle = x + 0.00125 * compute_rate(x, probe[k])
            x = x + 0.0025 * compute_rate(middle, probe[k])
    return gpi.Trajectory(0.01 * np.arange(samples), y.T, probe)
