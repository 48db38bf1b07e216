"""The HTTP APIs of models: what their requests ask, and what their replies and streams say."""
