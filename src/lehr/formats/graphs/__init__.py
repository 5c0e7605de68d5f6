"""Graph and sparse matrix files: edge lists, DIMACS, qbsolv and Matrix Market."""
