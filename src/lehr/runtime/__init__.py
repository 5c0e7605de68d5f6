"""Running a search: set-up, the driver, parallel workers and checkpoints."""
