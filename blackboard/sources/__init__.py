"""Sources: reading many, cutting them into passages, and searching those."""
