from functools import cache

import pytest

from tests.support.nonlinear_problems import PROBLEMS


@pytest.fixture(scope="session")
def get_result():
    """Return a function that learns each named problem once."""
    return cache(lambda name: PROBLEMS[name].learn_policy())
