"""Samples to a model with its covariance. It never sees Q or R."""
