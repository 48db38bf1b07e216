"""The texts that describe a run. They are made when shown, and never stored."""
