"""Artifacts, roles, teams, the ledger and the wake rules. Nothing here does I/O."""
