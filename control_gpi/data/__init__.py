"""Tables to sample arrays."""
