"""The public entry points. They only connect the other subpackages."""
