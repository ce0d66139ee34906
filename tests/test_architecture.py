"""The import table of docs/architecture.md, and the absence of Riccati solvers."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import control_gpi as gpi

PACKAGE = Path(gpi.__file__).parent
ALLOWED_IMPORTS = {
    "errors": "",
    "linalg": "",
    "display": "",
    "problems": "",
    "data": "problems",
    "solver": "problems",
    "evaluators": "problems solver",
    "identification": "problems data display",
    "verification": "problems identification",
    "nonlinear": "problems solver",
    "results": "problems solver identification nonlinear display",
    "learners": "display problems data solver evaluators identification verification "
    "nonlinear results",
    "reference": "problems",
}
UNRESTRICTED = {"reports", "theory", "__init__"}
LIBRARY_OWNERS = {"slycot": "reference", "matplotlib": "display"}
MODULES = sorted(PACKAGE.rglob("*.py"))


def get_subpackage(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


def find_imports(path):
    """Yield each import, lazy ones included, as the parts of its absolute name."""
    parts = ["control_gpi", *path.relative_to(PACKAGE).parts]
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = parts[: -node.level] + (
                node.module.split(".") if node.module else []
            )
            yield from ([*base, alias.name] for alias in node.names)


def test_each_subpackage_imports_only_its_row():
    violations = []
    for path in MODULES:
        own = get_subpackage(path)
        for library, *names in find_imports(path):
            if library == "control_gpi" and own not in UNRESTRICTED:
                allowed = {own, "errors", "linalg", *ALLOWED_IMPORTS[own].split()}
                is_allowed = names[0] in allowed and not names[-1].startswith("_")
            else:
                is_allowed = LIBRARY_OWNERS.get(library, own) == own
                is_allowed &= (library, own) != ("control", "linalg")
            if not is_allowed:
                violations.append((str(path.relative_to(PACKAGE)), library, *names))
    assert violations == []


def test_no_module_reads_a_private_attribute_of_another():
    for path in MODULES:
        tree = ast.parse(path.read_text("utf-8"))
        own = {n.name for n in ast.walk(tree) if isinstance(n, ast.FunctionDef)}
        private = [
            node.attr
            for node in ast.walk(tree)
            if isinstance(node, ast.Attribute)
            and node.attr.startswith("_")
            and not node.attr.startswith("__")
            and node.attr not in {*own, "_replace", "_asdict"}
            and getattr(node.value, "id", None) not in ("self", "cls")
        ]
        assert private == [], path


WITHOUT_SOLVERS = """
import sys
import types

def raise_error(*args, **kwargs):
    raise SystemExit("A Riccati solver was called.")

import scipy.linalg, slycot
scipy.linalg.solve_continuous_are = scipy.linalg.solve_discrete_are = raise_error
for name, value in vars(slycot).copy().items():
    if isinstance(value, types.FunctionType):
        setattr(slycot, name, raise_error)

import control as ct, numpy as np
import control_gpi as gpi
from tests.support.plants import TwoMassPlant, simulate_log

A, B = np.array([[0, 1], [-2, -1]]), np.array([[0], [1]])
t, x, u = simulate_log(np.random.default_rng(0), A, B, 1000, 0.05, sensor=0.01)
cubic = ct.nlsys(lambda t, x, u, _: x**3 + u, states=1, inputs=1)
exec(sys.argv[1])
"""
LEARNER_CALLS = """
for plant in (A, B), [TwoMassPlant()], [gpi.Trajectory(t, x, u)], [cubic]:
    gpi.lqr_gpi(*plant, 1, 1).controller()
    gpi.lqr_gpi(*plant, 1, 1, dt=0.05, delay=0.07).closed_loop()
gpi.lqg_gpi(ct.ss(A, B, [[1, 0]], 0), 1, 1, QN=1, RN=1).controller()
gpi.lqg_gpi(gpi.Trajectory(t, x[:1], u), 1, 1).controller()
gpi.lqr_gpi_batch([A, 2 * A], B, 1, 1)
gpi.learn_policy(cubic, 1, 1, region=(-1, 1), vectorized=True, seed=0)
"""


@pytest.mark.parametrize(
    ("calls", "exit_code"),
    [(LEARNER_CALLS, 0), ("gpi.lqr_reference(A, B, 1, 1)", 1)],
    ids=["learners", "reference"],
)
def test_only_the_reference_needs_a_riccati_solver(calls, exit_code):
    command = [sys.executable, "-c", WITHOUT_SOLVERS, calls]
    root = Path(__file__).parents[1]
    process = subprocess.run(command, cwd=root, capture_output=True, text=True)
    assert process.returncode == exit_code, process.stderr
    assert ("Riccati solver was called" in process.stderr) == bool(exit_code)
