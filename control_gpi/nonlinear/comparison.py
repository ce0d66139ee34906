"""Compare policies by their rollouts, and validate one on held-out initial states."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from ..linalg.arrays import TINY, Array
from .policy import Policy
from .sampling import map_to_region
from .scaling import ScaledPlant
from .simulation import COST_RTOL, Simulator, Trajectories

# With no failure among them, the share stabilized is over 99.4% at 95% confidence.
VALIDATION_ROLLOUTS = 500
# Losing 1% of the region weighs as much as 5% of cost.
_FAILURE_PENALTY = 5.0
# The weight of any cost above LQR's on the initial states that LQR stabilizes.
_REGRESSION_PENALTY = 10.0


@dataclass(frozen=True, eq=False)
class PolicyValidation:
    """Rollouts of a policy and of saturated LQR, from states unseen in training.

    The initial states are independent and uniform in the region. Every figure is a
    sampled estimate, not a proof.

    Attributes
    ----------
    initial_states : ndarray
        One column per rollout, in absolute units.
    costs, lqr_costs : ndarray
        The cost of each rollout; inf where it did not converge.
    durations : ndarray
        The time at which each rollout of the policy converged or was abandoned.
    stabilized_share, lqr_stabilized_share : float
        The share of the rollouts that converged.
    stabilized_share_bound : float
        The one-sided 95% Clopper–Pearson lower bound on the share of the region.
    mean_cost_ratio, worst_cost_ratio : float or None
        The policy's cost over LQR's, on the initial states that both stabilize.
        None if there are none.
    bellman_error : float
        The median of abs(dV/dt + running cost) / running cost at the initial states.

    Examples
    --------
    >>> import control as ct
    >>> import control_gpi as gpi
    >>> result = gpi.learn_policy(ct.ss(1, 1, 1, 0), 1, 1, (-1, 1), vectorized=True)
    >>> result.validation.stabilized_share, result.validation.mean_cost_ratio
    (1.0, 1.0)
    """

    initial_states: Array
    costs: Array
    lqr_costs: Array
    durations: Array
    stabilized_share: float
    lqr_stabilized_share: float
    stabilized_share_bound: float
    mean_cost_ratio: float | None
    worst_cost_ratio: float | None
    bellman_error: float


def compute_cost_ratios(rollouts: Trajectories, baseline: Trajectories) -> Array:
    """Return the ratios of the costs, from the initial states that both stabilize."""
    common = rollouts.succeeded & baseline.succeeded
    # Where Q does not weight a state, both costs can be zero up to rounding.
    floor = COST_RTOL**2 * baseline.costs[common].max(initial=0) + TINY
    return rollouts.costs[common].clip(floor) / baseline.costs[common].clip(floor)


def compute_relative_loss(rollouts: Trajectories, baseline: Trajectories) -> float:
    """Return the mean log cost ratio, plus a penalty on the lost initial states."""
    ratios = compute_cost_ratios(rollouts, baseline)
    lost_share = baseline.succeeded.mean() - rollouts.succeeded.mean()
    return float(
        np.log(ratios).sum() / max(len(ratios), 1) + _FAILURE_PENALTY * lost_share
    )


def compute_selection_loss(
    rollouts: Trajectories, baseline: Trajectories, lqr: Trajectories
) -> float:
    """Return a loss that is negative if `rollouts` are preferable to `baseline`."""

    def compute_penalty(candidate: Trajectories) -> float:
        ratios = compute_cost_ratios(candidate, lqr)
        return _REGRESSION_PENALTY * max((ratios - 1).sum() / max(len(ratios), 1), 0)

    penalty = compute_penalty(rollouts) - compute_penalty(baseline)
    return compute_relative_loss(rollouts, baseline) + penalty


def compute_bellman_error(
    policy: Policy, x: Array, velocity: Array, running_cost: Array
) -> float:
    """Return the median of abs(dV/dt + running cost) / running cost over columns."""
    value_rate = np.vecdot(policy.value.compute_gradient(x), velocity, axis=0)
    return float(np.median(np.abs(value_rate + running_cost) / (running_cost + TINY)))


def validate_policy(
    plant: ScaledPlant, simulator: Simulator, policy: Policy, rng: np.random.Generator
) -> tuple[Policy, PolicyValidation]:
    """Return `policy` if it beats saturated LQR on new initial states, else LQR."""
    points = rng.uniform(-1, 1, (len(plant.scale), VALIDATION_ROLLOUTS))
    x = map_to_region(plant.region, points)
    rollouts = lqr = simulator.simulate_policy(plant.lqr_policy, x)
    if not policy.is_lqr:
        rollouts = simulator.simulate_policy(policy, x)
    if (
        rollouts.succeeded.sum() < lqr.succeeded.sum()
        or compute_selection_loss(rollouts, lqr, lqr) > -COST_RTOL
    ):
        policy, rollouts = plant.lqr_policy, lqr
    u, ratios = policy.compute_inputs(x), compute_cost_ratios(rollouts, lqr)
    successes = int(rollouts.succeeded.sum())
    bound = betaincinv(successes, VALIDATION_ROLLOUTS - successes + 1, 0.05)
    return policy, PolicyValidation(
        plant.convert_states(x),
        rollouts.costs,
        lqr.costs,
        rollouts.durations,
        successes / VALIDATION_ROLLOUTS,
        float(lqr.succeeded.mean()),
        float(bound) if successes else 0.0,
        float(ratios.mean()) if len(ratios) else None,
        float(ratios.max()) if len(ratios) else None,
        compute_bellman_error(
            policy, x, plant.compute_derivatives(x, u), plant.compute_running_cost(x, u)
        ),
    )
