"""The GPI iteration: step, horizon, termination and driver. It sees windows only."""
