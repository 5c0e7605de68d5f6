"""Saving a run periodically, and resuming it."""
