"""Writing a file so that nothing is lost."""

import contextlib
import os
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from sprat._errors import refusal


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """What the block writes replaces `path` at once, or not at all."""
    target = Path(os.path.realpath(path))
    staging = target.with_name(f".sprat-{secrets.token_hex(8)}.tmp")
    try:
        with staging.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        staging.replace(target)
    except OSError as error:
        raise refusal("io", f"{path}: cannot write: {error.strerror}") from error
    finally:
        staging.unlink(missing_ok=True)
