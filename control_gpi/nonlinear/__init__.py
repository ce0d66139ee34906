"""Value functions and policies that are not quadratic."""
