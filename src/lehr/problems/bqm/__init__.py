"""QUBO, Ising and MaxCut, all solved as Ising models with spins of -1 and +1."""
