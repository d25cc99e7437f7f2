"""Look up the names of jobs and cards that the runs themselves do not have."""

import re
from collections.abc import Collection

from hermes_tool_policy.common.homes import Home

from ..config import load_config
from ..hermes.stores import read_stores
from ..store.hooks import profile_dirs
from ..store.selection import JobName

CARD_ID = re.compile(r"t_\w+", re.IGNORECASE)


def known_jobs(home: Home) -> tuple[JobName, ...]:
    """Return the jobs in Hermes' stores and the agent types of config.yaml, whether or not they have run."""
    stores = read_stores(home)
    agent_types = [agent_type.name for agent_type in load_config(home).settings.agent_types]
    if stores.cards:
        agent_types.append("kanban")
    cron_jobs = [JobName(job.profile, job.id, job.agent_type) for job in stores.jobs]
    for scheduler in stores.schedulers:
        for job_id, name in scheduler.removed_names.items():
            cron_jobs.append(JobName(scheduler.profile, job_id, f"cron:{name}"))
    return (*cron_jobs, *(JobName(profile, None, name) for profile in profile_dirs(home) for name in agent_types))


def card_titles(home: Home, ids: Collection[str | None] | None = None) -> dict[str | None, str]:
    """Return the masked titles of these cards, or of all, by id. A card that no board has is left out."""
    if ids is not None and not any(ids):
        return {}
    return {card.id: card.title for card in read_stores(home).cards if ids is None or card.id in ids}
