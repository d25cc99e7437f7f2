"""The kinds of check that an entry under `tools` can hold. To add one, subclass `Check` and list it here."""

from .base import Check
from .commands import Commands
from .deny_args import DenyArgs
from .paths import Paths

KINDS: tuple[type[Check], ...] = (Paths, Commands, DenyArgs)  # an entry's checks run in this order
