"""Types shared by all problems and methods. Imports neither a problem type nor Numba."""
