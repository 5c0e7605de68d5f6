"""Models whose objective and constraints are NumPy-style expressions, evaluated incrementally."""
