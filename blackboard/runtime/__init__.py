"""The worker, its leases and group commit."""
