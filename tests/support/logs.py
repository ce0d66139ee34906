"""Simulated logs of random plants, with and without the defects of real rigs."""

import numpy as np
from scipy.signal import lfilter

import control_gpi as gpi
from tests.support import rivals
from tests.support.plants import (
    create_random_plant,
    discretize_plant,
    simulate_log,
    simulate_recursion,
)

PERIOD = 0.01
NOISE_CASES = {
    "sensor noise": (-0.3, {"sensor": 0.01}),
    "process noise": (-0.3, {"process": 0.05}),
    "closed loop, unstable, both": (0.5, {"sensor": 0.02, "process": 0.02}),
}


def create_log_case(seed, n=None, slowest=-0.3, **settings):
    """Return A and B of 2 to 6 states, the optimal gain, and a log (t, x, u)."""
    random = np.random.default_rng(seed)
    A, B = create_random_plant(random, n or 2 + seed % 5, 2, slowest)
    K = rivals.compute_lqr_gain(A, B)
    K0 = 1.3 * K if slowest > 0 else None
    return A, B, K, simulate_log(random, A, B, K0=K0, **settings)


def create_poor_case(seed):
    """Return a plant, and a log that may be short, noisy and weakly probed."""
    random = np.random.default_rng([seed, 1])
    A, B, _, data = create_log_case(
        seed,
        slowest=random.choice([-0.3, 0.5]),
        samples=int(10 ** random.uniform(2, 3.5)),
        dt=random.choice([0.01, 0.05]),
        sensor=random.uniform(0, 0.2),
        process=random.choice([0, 0.05]),
        probe=10 ** random.uniform(-2, 0),
    )
    return A, B, data


def create_hidden_state_case(seed):
    """Return an unstable plant, and a log that lacks a state that its feedback used."""
    sensor = (0.001, 0.01, 0.05)[seed % 3]
    A, B, _, (t, x, u) = create_log_case(seed, 3 + seed % 4, 0.5, sensor=sensor)
    return A, B, (t, x[:-1], u)


def learn_gain(data, hold="zoh", **options):
    """Return the result of lqr_gpi on (t, x, u), with Q = R = I."""
    return gpi.lqr_gpi(gpi.Trajectory(*data, hold), 1, 1, **options)


def is_destabilizing(A, B, K):
    """Tell whether a gain on the first states leaves the plant unstable."""
    K = np.pad(K, ((0, 0), (0, len(A) - K.shape[1])))
    return np.linalg.eigvals(A - B @ K).real.max() >= 0


def apply_low_pass(signals, pole):
    return lfilter([1 - pole], [1, -pole], signals)


def create_colored_noise(random, reference, pole):
    """Return first-order noise with the standard deviations of `reference`."""
    noise = apply_low_pass(random.standard_normal(reference.shape), pole)
    return noise * (reference.std(axis=1) / noise.std(axis=1))[:, None]


def simulate_response(A, B, u, lag=0.0):
    """Return the states under held inputs that act `lag` samples late, for lag < 1."""
    F, G, _ = discretize_plant(A, B, PERIOD)
    newer = discretize_plant(A, B, PERIOD * (1 - lag))[1]
    previous = np.pad(u, ((0, 0), (1, 0)))[:, :-1]
    return simulate_recursion(F, (newer @ u + (G - newer) @ previous).T).T


class SimulatedPlant:
    """A random plant and its exact signals. Each `add_` method returns (y, u)."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.A, self.B = create_random_plant(self.random, 2 + seed % 4, 2)
        self.K = rivals.compute_lqr_gain(self.A, self.B)
        self.t, self.x, self.u = simulate_log(self.random, self.A, self.B, dt=PERIOD)
        self.std = self.x.std(axis=1, keepdims=True)
        self.noise = 0.005 * self.std * self.random.standard_normal(self.x.shape)
        self.y = self.x + self.noise

    def create_log(self, defect):
        """Return (t, y, u) with one of DEFECTS."""
        y, u = getattr(self, f"add_{defect}")()
        return self.t[: y.shape[1]], y, u

    def add_white_noise(self):
        return self.y, self.u

    def add_colored_noise(self):
        return self.x + 0.02 * create_colored_noise(self.random, self.x, 0.5), self.u

    def add_slow_noise(self):
        return self.x + 0.02 * create_colored_noise(self.random, self.x, 0.9), self.u

    def add_quantization(self):
        step = 0.05 * self.std
        return np.round(self.x / step) * step, self.u

    def add_periodic_noise(self):
        phases = self.random.uniform(0, 7, self.std.shape)
        return self.y + 0.03 * self.std * np.sin(44 * self.t + phases), self.u

    def add_drift(self):
        slopes = 0.1 * self.std * self.random.standard_normal(self.std.shape)
        return self.y + slopes * self.t / self.t[-1], self.u

    def add_load(self):
        force = 0.2 * create_colored_noise(self.random, self.u, 0.995)
        return self.y + simulate_response(self.A, self.B, force), self.u

    def add_fractional_delay(self):
        return simulate_response(self.A, self.B, self.u, 0.5) + self.noise, self.u

    def add_early_input(self):
        return self.y[:, :-1], self.u[:, 1:]

    def add_late_input(self):
        return self.y[:, 1:], self.u[:, :-1]

    def add_sensor_filter(self):
        return apply_low_pass(self.y, 0.5), self.u

    def add_sensor_skew(self):
        self.y[0] = np.interp(self.t - PERIOD / 2, self.t, self.x[0]) + self.noise[0]
        return self.y, self.u

    def add_repeated_values(self):
        self.y[0] = self.y[0, np.arange(len(self.t)) // 5 * 5]
        return self.y, self.u

    def add_clipping(self):
        self.y[0] = np.clip(self.y[0], *np.quantile(self.y[0], [0.03, 0.97]))
        return self.y, self.u

    def add_dropouts(self):
        self.y += 5 * self.std
        for start in self.random.integers(len(self.t) - 3, size=20):
            self.y[0, start : start + self.random.integers(1, 4)] = 0
        return self.y, self.u

    def add_frozen_sensor(self):
        for start in self.random.integers(len(self.t) - 50, size=5):
            self.y[0, start : start + 50] = self.y[0, start]
        return self.y, self.u

    def add_friction(self):
        """Coulomb friction on the first state, of 10% of the inputs' effect on it."""
        F, G, _ = discretize_plant(self.A, np.eye(len(self.A)), PERIOD / 4)
        level, x = 0.1 * np.linalg.norm(self.B[0]), np.zeros(len(F))
        for k, effect in enumerate(self.u.T @ (G @ self.B).T):
            self.y[:, k] = x + self.noise[:, k]
            for _ in range(4):
                friction = level * np.tanh(50 * x[0] / self.std[0, 0])
                x = F @ x + effect - G[:, 0] * friction
        return self.y, self.u


DEFECTS = [name[4:] for name in vars(SimulatedPlant) if name.startswith("add_")]


def try_learning(plant, Q, R, **options):
    """Return the result of lqr_gpi, or None if the data do not support a gain."""
    try:
        return gpi.lqr_gpi(plant, Q, R, **options)
    except gpi.LearningError:
        return None


def simulate_uneven_log(random, A, B, steps):
    """Return (t, x, u) without noise, at the given time steps."""
    levels = random.standard_normal((B.shape[1], len(steps) // 10 + 1))
    u, x = np.repeat(levels, 10, axis=1), [np.zeros(len(A))]
    for step, held in zip(steps, u.T, strict=False):
        F, G, _ = discretize_plant(A, B, step)
        x.append(F @ x[-1] + G @ held)
    return np.append(0, np.cumsum(steps)), np.transpose(x), u[:, : len(x)]


def compute_standard_scores(result, K):
    """Return the error of each entry of the gain, in its standard errors."""
    return np.abs(result.K - K) / result.K_std
