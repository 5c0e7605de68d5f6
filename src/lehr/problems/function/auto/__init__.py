"""The default search for functions: coordinate jumps, CMA-ES and a local polish, in turns."""
