"""Array kernels, with no control objects."""
