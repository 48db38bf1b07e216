"""Python's garbage collector."""

import gc

_DEFAULT_THRESHOLDS = (700, 2000)  # by Python version
_CALM_THRESHOLD = 50_000


def calm_the_collector() -> None:
    """Runs in memory are many small objects that live long, and with Python's default threshold the
    garbage collector walks them again and again. A threshold that the program chose is left alone.
    """
    if gc.get_threshold()[0] in _DEFAULT_THRESHOLDS:
        gc.set_threshold(_CALM_THRESHOLD)
