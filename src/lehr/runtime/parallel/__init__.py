"""Advancing chains on threads, processes, executors or a Dask cluster."""
