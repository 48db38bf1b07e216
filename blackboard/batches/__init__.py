"""Many runs from a spreadsheet."""

from blackboard.batches.batch import Batch, Entry
from blackboard.batches.comparison import Score, compare
from blackboard.batches.sheet import Row, Sheet, read_sheet

__all__ = ["Batch", "Entry", "Row", "Score", "Sheet", "compare", "read_sheet"]
