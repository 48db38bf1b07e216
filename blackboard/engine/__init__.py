"""A run's ledger, the state that it adds up to, and the jobs that are due. No I/O."""
