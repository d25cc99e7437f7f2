"""List the kinds of check that an entry under `tools` can hold. To add one, subclass `Check` and list it here."""

from .base import Check
from .commands import Commands
from .deny_args import DenyArgs
from .domains import Domains
from .max_calls import MaxCalls
from .paths import Paths

# An entry's checks run in this order.
KINDS: tuple[type[Check], ...] = (Paths, Commands, DenyArgs, Domains, MaxCalls)
