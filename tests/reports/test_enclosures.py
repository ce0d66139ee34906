"""The arithmetic of matrices with errors."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from control_gpi.problems.model import Model
from control_gpi.problems.sampled import discretize_zoh
from control_gpi.reports.enclosures import (
    Enclosure,
    bound_random_norms,
    create_probe_models,
    enclose_probes,
)
from control_gpi.reports.stability import check_definiteness


@given(st.integers(0, 10**6))
def test_products_enclose_the_products_of_their_members(seed):
    random = np.random.default_rng(seed)
    center, exact = random.standard_normal((2, 2, 3, 3))
    radius = random.uniform(0, 0.3, center.shape)
    X = Enclosure(center, radius, np.zeros((0, *center.shape)))
    member = center + radius * random.choice([-1, 1], center.shape)
    enclosure = exact @ X.mT @ X * -2.0 + X
    value = exact @ member.mT @ member * -2.0 + member
    assert (np.abs(value - enclosure.center) <= enclosure.radius).all()


def test_the_bound_on_a_gaussian_matrix_holds_and_is_not_loose():
    random = np.random.default_rng(0)
    terms = random.standard_normal((7, 1, 2, 4))
    draws = np.tensordot(random.standard_normal((5000, 7)), terms[:, 0], 1)
    quantile = np.quantile(np.linalg.norm(draws, 2, axis=(1, 2)), 0.999)
    assert quantile < bound_random_norms(terms)[0] < 3 * quantile


@given(st.integers(0, 10**6))
def test_probes_enclose_a_sampled_plant(seed):
    random = np.random.default_rng(seed)
    plant, bound = random.standard_normal((3, 4)), random.uniform(0, 1e-6, (3, 4))
    model = Model(*np.hsplit(plant, [3]), "abc", "u", entry_error_bound=bound)
    probes = create_probe_models(model)
    enclosure = enclose_probes(
        [np.hstack(discretize_zoh(x.A, x.B, 0.7)) for x in probes]
    )
    member = plant + bound * random.choice([-1, 1], bound.shape)
    value = np.hstack(discretize_zoh(*np.hsplit(member, [3]), 0.7))
    assert (np.abs(value - enclosure.center) <= enclosure.radius).all()


def test_a_matrix_that_is_singular_up_to_rounding_is_not_definite():
    stack = np.array([np.ones((2, 2)) + x * np.eye(2) for x in (3e-16, 1e-13, np.nan)])
    assert check_definiteness(stack).tolist() == [False, True, False]
