"""A function of a vector within bounds."""
