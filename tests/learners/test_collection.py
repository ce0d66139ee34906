"""Benchmark plants and published solutions, where they are present."""

import json

import control as ct
import numpy as np
import pytest
from numpy.testing import assert_allclose

import control_gpi as gpi
from tests.support.plants import (
    SHARED,
    compute_relative_error,
    create_shared_cases,
    load_collection_plant,
    read_collection_index,
)

ROWS = read_collection_index()
SOLVABLE = {row["name"]: int(row["n"]) for row in ROWS if row["expect"] == "solve"}


@pytest.mark.parametrize("solver", [gpi.lqr_gpi, gpi.lqr_reference])
@pytest.mark.parametrize("name", create_shared_cases(row["name"] for row in ROWS))
def test_benchmark_plants(solver, name):
    problem, K, _ = load_collection_plant(name)
    if name in SOLVABLE:
        assert compute_relative_error(solver(*problem).K, K) < 1e-8
    else:
        with pytest.raises(ValueError, match="Q is indefinite"):
            solver(*problem)


@pytest.mark.parametrize("ratio", [1, 1e-3])
@pytest.mark.parametrize(
    "name", create_shared_cases(name for name, n in SOLVABLE.items() if n < 60)
)
def test_sampled_benchmark_plants(name, ratio):
    (A, B, Q, R), K, _ = load_collection_plant(name)
    dt = ratio / np.abs(np.linalg.eigvals(A - B @ K)).max()
    sys = ct.ss(A, B, np.eye(1, len(A)), 0).sample(dt)
    expected = gpi.lqr_reference(sys, Q, R).K
    assert compute_relative_error(gpi.lqr_gpi(sys, Q, R).K, expected) < 1e-8


@pytest.mark.parametrize(
    "name", create_shared_cases(path.name for path in SHARED.glob("published/*.json"))
)
def test_published_solutions(name):
    data = json.loads((SHARED / "published" / name).read_text("utf-8"))
    problem = [data[key] for key in "ABQR"]
    result = gpi.lqr_gpi(*problem)
    assert_allclose(result.K, gpi.lqr_reference(*problem).K, rtol=1e-9)
    for matrix in "PK":
        if printed := data.get(f"published_{matrix}"):
            digits = 4 if np.array_equal(np.round(printed, 4), printed) else 12
            assert_allclose(
                getattr(result, matrix), printed, rtol=0, atol=0.51 * 10**-digits
            )
