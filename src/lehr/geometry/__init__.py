"""Metrics, neighbour lists and projections, for any problem that has locations."""
