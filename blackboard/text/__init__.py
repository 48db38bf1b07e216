"""Words and sentences, Markdown, citations and diffs, for text in any language."""
