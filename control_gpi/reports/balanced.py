"""The problem of a run in balanced units, with the errors of its data."""

import math
from dataclasses import dataclass

import numpy as np

from ..linalg.arrays import Array
from ..problems.design import create_design
from ..problems.model import Model
from ..problems.problem import Problem
from ..problems.scaling import balance_problem
from ..problems.specification import Specification
from .enclosures import Enclosure, create_probe_models, enclose_model, enclose_probes
from .stability import ClosedLoops

# Where the states' scales differ by less than this, one norm serves for both units.
_MAX_UNIFORM_SCALE_RATIO = 4


@dataclass(frozen=True, eq=False)
class UncertainProblem:
    """An LQR problem in the states x / scale. In discrete time, A is F − I."""

    A: Array
    problem: Problem
    scale: Array
    dynamics: Enclosure
    """[A B]."""
    weight: Enclosure
    """[Q N; N' R], which depends on the dynamics for a sampled plant."""
    value_offset: Array | float
    """The part of the user's P that the problem leaves out, in the user's units."""
    offset_error: float
    is_exact: bool
    """Whether A, B and the weights are the user's own numbers."""

    @classmethod
    def from_model(cls, model: Model, specification: Specification) -> UncertainProblem:
        """Carry the errors of the model through integrators, sampling and delay."""
        design, offset_error = create_design(model, specification), 0.0
        if (
            specification.is_sampled
            or specification.delay
            or (model.dt and model.is_estimated)
        ):
            probes = create_probe_models(model)[1:]
            designs = [design, *(create_design(each, specification) for each in probes)]
            dynamics = enclose_probes([np.hstack([d.A, d.problem.B]) for d in designs])
            weight = enclose_probes([d.problem.cost.joint_weight for d in designs])
            offset = enclose_probes([np.atleast_2d(d.value_offset) for d in designs])
            offset_error = offset.bound_error_norms()[0]
        else:
            dynamics = enclose_model(
                model.append_integrators(specification.integrator_matrix)
            )
            joint_weight = design.problem.cost.joint_weight
            weight = Enclosure.from_exact(joint_weight[None], len(dynamics.terms))
        is_exact = not (dynamics.radius.any() or len(dynamics.terms))
        A, problem, scale = balance_problem(design.A, design.problem)
        units = np.append(scale, np.ones(len(problem.cost.R)))
        return cls(
            A,
            problem,
            scale,
            dynamics * (units / scale[:, None]),
            weight * np.outer(units, units),
            design.value_offset,
            offset_error,
            is_exact,
        )

    @property
    def norm_weights(self) -> list[Array]:
        """The weights of the user's norm, and of the balanced one if it differs."""
        is_uniform = self.scale.max() <= _MAX_UNIFORM_SCALE_RATIO * self.scale.min()
        return [self.scale] + [np.ones_like(self.scale)] * (not is_uniform)

    @property
    def discounted_B(self) -> Enclosure:
        """B, times exp(−discount/2) in discrete time."""
        exponent = -self.problem.cost.discount / 2 * self.problem.is_discrete
        return self.dynamics[..., len(self.A) :] * math.exp(exponent)

    def close_loops(self, K: Array, discount: float) -> ClosedLoops:
        """Return the loops under a stack of gains, with this discount."""
        n, is_discrete = len(self.A), self.problem.is_discrete
        closed = self.dynamics[..., :n] + self.dynamics[..., n:] @ -K
        if discount and is_discrete:
            closed = closed * math.exp(-discount / 2)
            closed += math.expm1(-discount / 2) * np.eye(n)
        elif discount:
            closed += -discount / 2 * np.eye(n)
        return ClosedLoops(closed, is_discrete, self.norm_weights)
