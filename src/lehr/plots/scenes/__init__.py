"""The scenes of the problem types, which `lehr.plots.registry` assigns."""
