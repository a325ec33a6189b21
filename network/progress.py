"""The progress bar that all long work shows."""

from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress_bar(items: Iterable[Any] | None = None, *, shown: bool, **options: Any) -> Any:
    """Give a bar that appears only after a second, and leaves no line behind."""
    return tqdm(items, delay=1, leave=False, disable=not shown, **options)
