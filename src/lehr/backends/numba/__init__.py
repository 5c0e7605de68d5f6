"""All uses of Numba and llvmlite. Only `kernel` is imported before the first compilation."""
