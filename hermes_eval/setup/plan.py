"""Work out the steps of `hermes-eval setup`. Making a plan changes nothing, so `--dry-run` can print it."""

import shlex
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.homes import DEFAULT_PROFILE, Home

from ..collector.collect import collect_runs
from ..notify.channel import channel_of, with_profile
from ..notify.settings import NotifySettings, read_settings, read_tested
from ..scoring.clock import find_zone
from ..status.grade import grade
from ..timers import tasks
from ..timers.schedulers import choose_scheduler, install_tasks, schedulers_in_use
from ..timers.systemd import Systemd
from ..timers.tasks import COLLECTOR, GRADE, NOTIFY, Scheduler, Tasks, option_value
from . import alerts, policy
from .chat import install_chat
from .config_file import add_settings
from .judge import WHAT_IS_SENT, judge_destination
from .plugins import CHAT, TAB, Plugin

_RESTART_GATEWAY = "If the gateway runs, restart it to load the plugins: hermes -p {profile} gateway restart"
_RESTART_DASHBOARD = "If `hermes dashboard` runs, restart it to get the tab Runs."


@dataclass
class Choices:
    """What the user chose, by flags or at the terminal."""

    alerts: NotifySettings  # without a destination, no alerts are set up
    judge: dict[str, str]  # a section to add to config.yaml; empty for none
    hermes: str | None
    scheduler: str | None
    zone: str | None
    policy_mode: str  # of new manifests; `none` leaves the policy out
    tab: bool
    chat: bool


class Step(NamedTuple):
    """One thing that `setup` does. Its action raises Error or OSError if it fails; the later steps still run."""

    description: str
    action: Callable[[], None]


class Plan:
    """The steps for one home, and what is left for the user. Running the steps adds to that list."""

    def __init__(self, home: Home, choices: Choices) -> None:
        self.home, self.choices = home, choices
        self.steps: list[Step] = []
        self.left_to_do: list[str] = []

        # The options of timers that are already installed are settings too, so they stay.
        self._installed: Tasks = {}
        for scheduler in schedulers_in_use(home):
            self._installed = scheduler.tasks() | self._installed
        collect = self._installed.get(COLLECTOR, [])
        self._watched = Home(home.root, option_value(collect, "-p"))
        self._zone = choices.zone or option_value(collect, "--tz")
        self._hermes = choices.hermes or option_value(self._installed.get(NOTIFY, []), "--hermes") or "hermes"

        self.steps.append(Step("read the runs that Hermes' logs and stores still hold", self._backfill))
        self._plan_alerts()
        self._plan_judge()
        for profile in home.profiles():
            self._plan_policy(profile)
            self._plan_chat(profile)
        self._plan_tab()
        self._plan_timers()

    def _tell(self, line: str) -> None:
        if line not in self.left_to_do:
            self.left_to_do.append(line)

    def _backfill(self) -> None:
        zone = None
        if self._zone:
            zone = find_zone(self._zone)
        result = collect_runs(self._watched, zone)
        grade(self._watched)
        if result.failures:
            raise Error("; ".join(result.failures))

    def _plan_alerts(self) -> None:
        settings = self.choices.alerts
        if not settings.has_destination:
            return
        settings = with_profile(settings, self.home)
        name = channel_of(settings, self.home, self._hermes).name
        if settings.destination() == read_tested(self.home).destination():
            action = partial(alerts.save_destination, self.home, settings)
            self.steps.append(Step(f"send alerts through {name}, which passed its test before", action))
        else:
            action = partial(alerts.test_and_save, self.home, settings, self._hermes)
            self.steps.append(Step(f"send a test message through {name}, and alerts from now on", action))

    def _plan_judge(self) -> None:
        judge = self.choices.judge
        if judge:
            description = f"turn on the judge, which sends {WHAT_IS_SENT}, to {judge_destination(self.home, judge)}"
            self.steps.append(Step(description, partial(add_settings, self.home, "judge", judge)))

    def _plan_policy(self, profile: str) -> None:
        mode, folder = self.choices.policy_mode, self.home.profile_dir(profile)
        if mode == "none":
            return
        reason = policy.reason_to_leave(folder)
        if reason:
            self._tell(f"The tool policy of profile {profile} is not in force: {reason}")
            return
        description = f"profile {profile}: add a tool policy in {mode} mode, which blocks nothing"
        if policy.has_manifest(folder):
            description = f"profile {profile}: keep its tool policy, and bring the hook up to date"
        self._add_plugin_step(description, partial(policy.install_policy, folder, mode), profile)

    def _plan_chat(self, profile: str) -> None:
        if self.choices.chat and not _is_disabled(CHAT, self.home, profile):
            description = f"profile {profile}: add /jobs, /why and /mute, and a skill for the agent"
            self._add_plugin_step(description, partial(install_chat, self.home, profile), profile)

    def _add_plugin_step(self, description: str, install: Callable[[], bool], profile: str) -> None:
        def action() -> None:
            if install() and _may_have_gateway(self.home, profile):
                self._tell(_RESTART_GATEWAY.format(profile=shlex.quote(profile)))

        self.steps.append(Step(description, action))

    def _plan_tab(self) -> None:
        """Add the tab to the root home, where it serves all profiles, and refresh it in any profile that has it."""
        for profile, folder in self.home.all_profiles().items():
            is_wanted = profile == DEFAULT_PROFILE or TAB.folder(folder).exists()
            if self.choices.tab and is_wanted and not _is_disabled(TAB, self.home, profile):
                self.steps.append(Step(f"profile {profile}: add the dashboard tab", partial(self._add_tab, profile)))

    def _add_tab(self, profile: str) -> None:
        if TAB.install(self.home.profile_dir(profile)):
            self._tell(_RESTART_DASHBOARD)

    def _plan_timers(self) -> None:
        system = Systemd(self.home, system=True).tasks()
        if system:
            self._leave_to_root(system)
            return
        if self._watched.profile:
            self._tell(f"The timers watch profile {self._watched.profile} alone. For all, run: hermes-eval install")
        try:
            scheduler = choose_scheduler(self.home, self.choices.scheduler)
        except Error as error:
            self.steps.append(Step("start the timers", partial(_fail, error)))
            return
        runner = scheduler.label
        if isinstance(scheduler, Systemd):
            runner = "systemd"
        self.steps.append(Step(f"check the jobs every 15 minutes ({runner})", partial(self._start_timers, scheduler)))
        self.left_to_do += scheduler.left_to_do(self._installed | tasks.collector_tasks(self._watched, self._zone))

    def _start_timers(self, scheduler: Scheduler) -> None:
        if isinstance(scheduler, Systemd) and scheduler.for_other_homes():
            raise Error("the systemd units work on another home; pass --scheduler cron, or uninstall them first")
        wanted = self._installed | tasks.collector_tasks(self._watched, self._zone)
        settings = read_settings(self.home)
        no_sender = None
        if settings.has_destination:
            narrowed = Home(self.home.root, option_value(self._installed.get(NOTIFY, []), "-p"))
            try:
                wanted |= tasks.notify_task(narrowed, alerts.find_sender(self.home, settings, self._hermes))
            except Error as error:
                no_sender = Error(f"runs are collected, but no alert can be sent: {error}")
        install_tasks(scheduler, wanted)
        scheduler.first_pass()
        if no_sender:
            raise no_sender

    def _leave_to_root(self, installed: Tasks) -> None:
        """Add no timers of the user's beside system units, and give the command that adds what those lack."""
        has_alerts = self.choices.alerts.has_destination
        if GRADE in installed and (NOTIFY in installed or not has_alerts):
            return
        command = ["sudo", str(tasks.program()), "install", "--system", *installed.get(COLLECTOR, [])[1:]]
        if has_alerts:
            command += ["--notify", "--hermes", shutil.which(self._hermes) or self._hermes]
        self._tell(f"Bring the system's timers up to date: {shlex.join(command)}")


def _fail(error: Error) -> None:
    raise error


def _is_disabled(plugin: Plugin, home: Home, profile: str) -> bool:
    """Say whether the user has switched a plugin off. A broken config.yaml is left for the step to name."""
    try:
        return plugin.is_disabled(home.profile_dir(profile))
    except (Error, OSError):
        return False


def _may_have_gateway(home: Home, profile: str) -> bool:
    """Say whether a profile may have a gateway running. The default one's can serve all profiles."""
    return profile == DEFAULT_PROFILE or (home.profile_dir(profile) / "gateway.pid").exists()
