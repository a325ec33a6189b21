"""Tell one state of the code from another, which a version number cannot do in a clone."""

import hashlib
from functools import cache
from pathlib import Path

_ROOT = Path(__file__).parents[2]


@cache
def source_digest(*packages: str) -> str:
    """Hash the Python files of these packages. Windows' line endings give the same hash."""
    digest = hashlib.sha256()
    for package in packages:
        files = (path.relative_to(_ROOT) for path in (_ROOT / package).rglob("*.py"))
        for name in sorted(path.as_posix() for path in files):
            if "/." not in name:  # Editors leave hidden copies beside the files.
                digest.update((_ROOT / name).read_text(encoding="utf-8").encode())
    return digest.hexdigest()[:12]
