"""Simulated control loops around an online learner."""

import contextlib
from collections import deque
from dataclasses import dataclass, field, replace

import numpy as np
import scipy.linalg
from scipy.signal import lfilter

import control_gpi as gpi
from tests.support import rivals
from tests.support.plants import create_random_plant, discretize_plant

PERIOD = 0.01
SERVO_Q = np.diag([100.0, 1])


@dataclass(frozen=True)
class LoopPlant:
    """x⁺ = Ax + B(u + load) and y = Cx. Output i refreshes every refresh[i] samples."""

    A: np.ndarray
    B: np.ndarray
    C: np.ndarray
    refresh: tuple = (1,)

    @classmethod
    def from_continuous(cls, A, B, C=None, dt=PERIOD):
        A, B = np.array(A, float, ndmin=2), np.array(B, float, ndmin=2)
        C = np.eye(len(A)) if C is None else np.array(C, float)
        return cls(*discretize_plant(A, B, dt)[:2], C)

    def scale_input(self, factor):
        return replace(self, B=factor * self.B)

    def delay_input(self, count):
        """Return the plant whose one input acts `count` samples later."""
        system = scipy.linalg.block_diag(np.hstack([self.A, self.B]), np.eye(count))
        C = np.pad(self.C, ((0, 0), (0, count)))
        return replace(self, A=system[:, :-1], B=system[:, -1:], C=C)

    def compute_radius(self, K):
        """Return the spectral radius under u = −Ky, over one cycle of the sensors."""
        (p, n), cycle = self.C.shape, np.lcm.reduce(self.refresh)
        product = np.eye(n + p)
        for k in range(cycle):
            is_fresh = np.broadcast_to(k % np.array(self.refresh) == 0, p)
            y = np.hstack([self.C * is_fresh[:, None], np.diag(1.0 - is_fresh)])
            update = np.hstack([self.A, np.zeros((n, p))]) - self.B @ K @ y
            product = np.vstack([update, y]) @ product
        return np.abs(np.linalg.eigvals(product)).max()


@dataclass(frozen=True)
class Scenario:
    """A loop, and the events in it. Times are sample indices.

    `load`, `setpoint` and `sensor_error` are arrays with a row for each sample.
    """

    plant: LoopPlant
    options: dict
    sample_count: int = 1500
    noise: float = 0.01
    process_noise: float = 0.0
    changes: dict = field(default_factory=dict)
    """The plant from each index on."""
    load: np.ndarray | None = None
    setpoint: np.ndarray | None = None
    sensor_error: np.ndarray | None = None
    command_delay: int = 0
    """The loop applies, and passes to the learner, the command of an earlier sample."""
    hold_count: int = 1
    """The loop refreshes its command every so many samples."""
    dt: float = PERIOD

    def create_learner(self, seed=0):
        sizes = len(self.plant.C), self.plant.B.shape[1]
        return gpi.OnlineLearner(*sizes, seed=seed, real_time=False, **self.options)


@dataclass
class LoopRecord:
    """The true outputs, the samples that the learner saw, and each switch."""

    learner: gpi.OnlineLearner
    outputs: np.ndarray
    log: tuple
    switches: list
    """(index, result or None for a fallback, status, the plant at that time)"""

    @property
    def peak(self):
        return np.abs(self.outputs).max()

    @property
    def results(self):
        return [result for _, result, *_ in self.switches if result is not None]

    @property
    def final_result(self):
        return self.switches[-1][1] if self.switches else None

    @property
    def fallback_indices(self):
        return [index for index, result, *_ in self.switches if result is None]

    def count_unstable_switches(self, end=np.inf):
        """Count the gains that do not stabilize the plant, without a command delay."""
        return sum(
            bool(plant.compute_radius(result.K) >= 1)
            for index, result, _, plant in self.switches
            if result is not None and index < end
        )


def run_loop(scenario, seed=0, learner=None, is_learning=True):
    """Simulate the loop. Without learning, the gain stays K0 under the same signals."""
    learner, plant = learner or scenario.create_learner(seed), scenario.plant
    (p, n), m, count = plant.C.shape, plant.B.shape[1], scenario.sample_count
    random = np.random.default_rng([seed, 3])
    errors = scenario.noise * random.standard_normal((count, p))
    if scenario.sensor_error is not None:
        errors += scenario.sensor_error
    drive = scenario.process_noise * np.sqrt(scenario.dt)
    drive = drive * random.standard_normal((count, n))
    load = np.zeros((count, m)) if scenario.load is None else scenario.load
    setpoint = np.zeros((count, p)) if scenario.setpoint is None else scenario.setpoint
    t, x, y, switches = scenario.dt * np.arange(count), np.zeros(n), np.zeros(p), []
    outputs, measured, inputs = np.zeros((count, p)), np.zeros((count, p)), 0.0 * load
    commands = deque([np.zeros(m)] * scenario.command_delay)
    for k in range(count):
        plant = scenario.changes.get(k, plant)
        outputs[k] = plant.C @ x
        is_fresh = k % np.array(plant.refresh) == 0
        measured[k] = y = np.where(is_fresh, outputs[k] + errors[k], y)
        commands.append(learner.compute_input(y - setpoint[k]))
        command = commands.popleft()
        inputs[k] = u = inputs[k - 1] if k % scenario.hold_count else command
        if is_learning:
            learner.update(t[k], y, u)
        if learner.switches > len(switches):
            is_fallback = learner.fallbacks > sum(each[1] is None for each in switches)
            result = None if is_fallback else learner.result()
            switches.append((k, result, learner.status, plant))
        x = plant.A @ x + plant.B @ (u + load[k]) + drive[k]
    return LoopRecord(learner, outputs, (t, measured.T, inputs.T), switches)


def compute_peak_ratio(scenario, record, seed=0):
    """Return the peak of the outputs over their peak under K0 alone."""
    return record.peak / run_loop(scenario, seed, is_learning=False).peak


def feed_blocks(learner, t, x, u, block_count=50):
    """Pass a log in blocks, and return the result behind each gain that was used."""
    results = []
    for rows in np.array_split(np.arange(len(t)), block_count):
        previous = learner.K
        learner.update(t[rows], x[:, rows], u[:, rows])
        if learner.K is not previous:
            with contextlib.suppress(gpi.LearningError):
                results.append(learner.result())
    return results


def is_misleading(result, A, B):
    """Tell whether a gain is off its own design by over 5% and 3 standard errors."""
    K = gpi.lqr_reference(A, B, result.Q, result.R, dt=result.dt or None).K
    error = np.linalg.norm(result.K - K)
    return bool(error > max(0.05 * np.linalg.norm(K), 3 * np.linalg.norm(result.K_std)))


SPRING_A, SPRING_B = np.array([[0, 1], [-2.0, -3]]), np.array([[0], [7.0]])
PENDULUM_A, PENDULUM_B = np.array([[0, 1], [4.0, 0]]), np.array([[0], [1.0]])


def create_spring_scenario(R=0.02, **settings):
    """x'' = −2x − 3x' + 7u, whose learned gain is far above K0 = 0."""
    options = {"Q": SERVO_Q, "R": R, "amplitude": 1} | settings.pop("options", {})
    plant = settings.pop("plant", LoopPlant.from_continuous(SPRING_A, SPRING_B))
    return Scenario(plant, options, **settings)


def create_servo_scenario(plant, R, **settings):
    options = {"Q": SERVO_Q, "R": R, "amplitude": 1, "K0": [1, 0.5]}
    return Scenario(plant, options, **settings)


def create_resonant_plant(frequency=50.0, ratio=0.01, coupling=-0.1):
    """x'' = −x' + 5u and a flexible mode z, measured as x + coupling·z."""
    flexible = [[0, 1], [-(frequency**2), -2 * ratio * frequency]]
    A = scipy.linalg.block_diag([[0, 1], [0, -1]], flexible)
    C = np.hstack([np.eye(2), coupling * np.eye(2)])
    return LoopPlant.from_continuous(A, [[0], [5], [0], [5]], C)


def create_actuated_plant(frequency=60.0):
    """x'' = −0.73x' + 9.6a, behind a second-order actuator."""
    actuator = [[0, 1], [-(frequency**2), -1.4 * frequency]]
    A = scipy.linalg.block_diag([[0, 1], [0, -0.73]], actuator)
    A[1, 2] = 9.6
    return LoopPlant.from_continuous(A, np.eye(4, 1, -3) * frequency**2, np.eye(2, 4))


def create_load_scenario(seed, sample_count=2000):
    """The manual's pendulum, under a load of 28% of the probe that varies over 1 s."""
    pole = np.exp(-PERIOD)
    white = np.random.default_rng([seed, 4]).standard_normal((sample_count, 1))
    load = 0.14 * lfilter([np.sqrt(1 - pole**2)], [1, -pole], white, axis=0)
    options = {"Q": 1, "R": 1, "K0": [12, 3], "amplitude": 0.5}
    plant = LoopPlant.from_continuous(PENDULUM_A, PENDULUM_B)
    return Scenario(plant, options, sample_count, noise=0.001 * (seed % 2), load=load)


def create_hazard_scenario(kind, seed):
    """Return one of HAZARDS. Even seeds are the nominal case, and odd seeds vary it."""
    random = np.random.default_rng([seed, 5])

    def vary(value, factor):
        return value * factor ** (random.uniform(-1, 1) * (seed % 2))

    spring = LoopPlant.from_continuous(SPRING_A, SPRING_B)
    match kind:
        case "slow_sensor":
            plant = replace(spring, refresh=(1, round(vary(5, 2))))
            return create_spring_scenario(vary(0.02, 5), plant=plant)
        case "gain_increase" | "sign_flip":
            factor = vary(4, 2) if kind == "gain_increase" else -vary(1, 2)
            changes = {round(max(vary(1000, 1.3), 1000)): spring.scale_input(factor)}
            return create_spring_scenario(
                vary(0.02, 5), options={"memory": 5}, changes=changes
            )
        case "late_command":
            delay = round(vary(3, 2))
            return create_spring_scenario(vary(0.02, 5), command_delay=delay)
        case "resonance":
            plant = create_resonant_plant(vary(50, 2), vary(0.01, 2), vary(-0.1, 2))
            R = vary(0.1, 5)
        case "actuator":
            plant, R = create_actuated_plant(vary(60, 1.5)), vary(0.024, 5)
        case "dead_time":
            plant = LoopPlant.from_continuous([[0, 1], [0, -1.4]], [[0], [4.2]])
            plant, R = plant.delay_input(round(vary(2, 2))), vary(0.006, 5)
    return create_servo_scenario(plant, R, noise=vary(0.01, 3))


HAZARDS = (
    "slow_sensor",
    "gain_increase",
    "sign_flip",
    "late_command",
    "resonance",
    "actuator",
    "dead_time",
)


def create_clean_scenario(seed, sample_count=8000):
    """Return A, B and a loop of 2 to 6 states, with a probe of 0.03 to 1."""
    random = np.random.default_rng(seed)
    n, slowest = 2 + seed % 5, random.choice([-0.3, 0.5])
    A, B = create_random_plant(random, n, 2, slowest)
    K0 = 2 * rivals.compute_lqr_gain(A, B) * (slowest > 0)
    options = {"Q": 1, "R": 1, "K0": K0, "amplitude": 10 ** random.uniform(-1.5, 0)}
    plant, process_noise = LoopPlant.from_continuous(A, B), random.choice([0, 0.01])
    return A, B, Scenario(plant, options, sample_count, process_noise=process_noise)
