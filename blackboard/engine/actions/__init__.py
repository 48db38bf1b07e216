"""Actions on a run. Each checks the state, and then records events in the ledger."""
