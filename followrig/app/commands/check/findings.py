"""What `check` has to say against a node."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    name: str
    """Of the node, or empty."""
    message: str
    """A whole sentence, with the name in it."""
    fatal: bool = False
    """Whether it fails any `--max-error`."""
