"""Hypothesis strategies that several test modules share."""

from hypothesis import strategies as st

seeds = st.integers(0, 10**6)
