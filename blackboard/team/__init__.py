"""What a user defines: artifacts, roles, gates, tools, budgets and teams. No I/O."""
