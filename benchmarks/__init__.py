"""lehr beside its peers, in one run. `python -m benchmarks --help` lists the sections."""
