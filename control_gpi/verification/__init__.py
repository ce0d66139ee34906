"""Accept or reject a controller on an uncertain model."""
