"""The worker: it finds due jobs, runs roles, and commits the results."""
