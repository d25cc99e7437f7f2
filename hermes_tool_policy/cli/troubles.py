"""What `status` and `explain` ask of hermes_eval, which alone can read the runs in agent.log.

No other module of this package imports hermes_eval, and Hermes never loads this one.
"""

from hermes_eval.status.enforcement import MANIFEST, enforcement

from ..common.homes import Home


def why_not_in_force(home: Home, profile: str) -> list[str]:
    """List the reasons why a profile's policy is not in force.

    A broken manifest is left out: both commands show it apart.
    """
    return [str(trouble) for trouble in enforcement(home, profile).troubles if trouble.cause != MANIFEST]
