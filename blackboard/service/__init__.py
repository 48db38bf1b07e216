"""What the command, the dashboard, MCP and A2A share: actions, reports and HTTP guards."""
