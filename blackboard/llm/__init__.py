"""Asking models. The only use of `openai`."""
