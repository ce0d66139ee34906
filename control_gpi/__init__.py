"""Optimal controllers by generalized policy iteration, for python-control."""

from . import theory
from .data.trajectory import Trajectory
from .errors import FailureReason, LearningError
from .evaluators.experiment import Experiment
from .evaluators.plant import Plant
from .identification.diagnostics import LogDiagnostics
from .identification.identified import IdentifiedModel
from .identification.identify import identify_model
from .learners.batch import lqr_gpi_batch
from .learners.lqg import lqg_gpi
from .learners.lqr import dlqr_gpi, lqr_gpi, lqr_pi, lqr_vi
from .learners.online import OnlineLearner
from .learners.policy import learn_policy
from .reports.bounds import BoundReport, bound_report
from .reports.comparison import Comparison, compare
from .reports.optimum import lqr_reference, policy_cost, solve_specification
from .reports.sweep import HorizonSweep, sweep_horizons
from .results.batch import BatchResult
from .results.history import History, Iterate
from .results.linear import LearningResult
from .results.lqg import LQGResult
from .results.policy import PolicyResult
from .results.storage import load_result, save_result

LearningResult.solve_reference = staticmethod(solve_specification)

__version__ = "0.2.0"

__all__ = [
    "BatchResult",
    "BoundReport",
    "Comparison",
    "Experiment",
    "FailureReason",
    "History",
    "HorizonSweep",
    "IdentifiedModel",
    "Iterate",
    "LQGResult",
    "LearningError",
    "LearningResult",
    "LogDiagnostics",
    "OnlineLearner",
    "Plant",
    "PolicyResult",
    "Trajectory",
    "bound_report",
    "compare",
    "dlqr_gpi",
    "identify_model",
    "learn_policy",
    "load_result",
    "lqg_gpi",
    "lqr_gpi",
    "lqr_gpi_batch",
    "lqr_pi",
    "lqr_reference",
    "lqr_vi",
    "policy_cost",
    "save_result",
    "sweep_horizons",
    "theory",
]
