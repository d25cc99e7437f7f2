"""Run a cron job, a card or a chat in Hermes, with every tool call decided by `player.py`.

This file is a script for Hermes' own Python, inside the sandbox. Its one argument is a JSON file of instructions.
It imports nothing of ours.

A plugin's `tool_execution` middleware would not do: if it raises or fails to load, Hermes runs the tool for real.
So this takes the place of the function that runs that middleware, and closes the tool registry to all other callers.
"""

import json
import os
import socket
import sys
import threading
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

Json = dict[str, Any]

POLICY_PLUGIN = "tool-policy"
DATA_BEFORE, DATA_AFTER = "REHEARSAL-DATA-BEFORE", "REHEARSAL-DATA-AFTER"
_CALL_IDS = ("task_id", "session_id", "tool_call_id", "turn_id", "api_request_id")


class ToolGate:
    """Stands between Hermes and its tools."""

    def __init__(self, instructions: Json) -> None:
        channel = socket.socket(fileno=instructions["socket"])
        channel.set_inheritable(False)
        self._channel = channel.makefile("rwb")
        self._asking = threading.Lock()
        self._kept_files: str = instructions["kept_files"]
        self._not_run = json.dumps({"error": instructions["not_run"]})
        self._running: list[tuple[str, Json]] = []  # the calls that the player has let through
        self._permitted: set[tuple[str, str]] = set()  # the calls that the policy has allowed, by tool and id
        self._lacking: set[str] = set()  # the tools that cannot run here

    def install(self) -> None:
        """Take over Hermes' tool calls and its plugins' hooks. Exits if this Hermes has no place for that."""
        try:
            middleware: Any = import_module("hermes_cli.middleware")
            self._plugins: Any = import_module("hermes_cli.plugins")
            self._ask_hooks = self._plugins.resolve_pre_tool_block
            middleware.run_tool_execution_middleware  # noqa: B018
        except (ImportError, AttributeError):
            sys.exit("this Hermes cannot answer tools from a tape; that needs 0.19 or later")
        middleware.run_tool_execution_middleware = self.execute
        self._close_registry()
        self._silence_plugins()

    def _close_registry(self) -> None:
        registry = import_module("tools.registry").registry
        dispatch = registry.dispatch

        def dispatch_if_running(name: str, *args: Any, **options: Any) -> Any:
            if any(tool == name for tool, _ in list(self._running)):
                return dispatch(name, *args, **options)
            return self._not_run

        registry.dispatch = dispatch_if_running

    def _silence_plugins(self) -> None:
        """Let no plugin but the policy register a hook, since a hook may send a message. Their tools still load."""
        context = self._plugins.PluginContext
        register_hook, register_middleware = context.register_hook, context.register_middleware

        def policy_hook(plugin: Any, name: str, callback: Callable[..., Any], *args: Any, **options: Any) -> Any:
            if plugin.manifest.name != POLICY_PLUGIN:
                return None
            if name == "pre_tool_call":
                callback = self._once_for_each_call(callback)
            return register_hook(plugin, name, callback, *args, **options)

        def policy_middleware(plugin: Any, *args: Any, **options: Any) -> Any:
            if plugin.manifest.name != POLICY_PLUGIN:
                return None
            return register_middleware(plugin, *args, **options)

        context.register_hook, context.register_middleware = policy_hook, policy_middleware

    def _once_for_each_call(self, hook: Callable[..., Any]) -> Callable[..., Any]:
        """Ask the policy once. Hermes 0.19 asks before `execute` does, and later releases after it."""

        def ask_once(**call: Any) -> Any:
            key = (call.get("tool_name", ""), call.get("tool_call_id") or "")
            if key in self._permitted:
                return None
            decision = hook(**call)
            if not decision:
                self._permitted.add(key)
            return decision

        return ask_once

    def offer(self, tools: list[str]) -> None:
        """Offer the tape's tools to the model even if their keys or programs are missing here."""
        import_module("model_tools")  # registers the tools
        registry = import_module("tools.registry").registry
        for tool in tools:
            entry = registry.get_entry(tool)
            if entry and entry.check_fn and not entry.check_fn():
                entry.check_fn = None
                self._lacking.add(tool)

    def execute(self, tool: str, arguments: Json, run: Callable[[Json], Any], **context: Any) -> Any:
        """Answer one tool call. `run` executes the real tool."""
        if any(tool == name and arguments is running for name, running in list(self._running)):
            return run(arguments)  # Hermes has passed the call that is being run through here a second time
        try:
            denial = self._ask_hooks(tool, arguments, **{name: context.get(name) or "" for name in _CALL_IDS})
            if denial is not None:
                return json.dumps({"error": denial}, ensure_ascii=False)
            answer = self._ask_player(tool, arguments)
            if answer["run"] is None:
                return answer["result"]
            result = self._run(tool, answer["run"], run)
            return answer["result"] or result
        finally:
            self._permitted.discard((tool, context.get("tool_call_id") or ""))

    def _ask_player(self, tool: str, arguments: Json) -> Any:
        request = {"tool": tool, "arguments": arguments, "can_run": tool not in self._lacking}
        with self._asking:
            self._channel.write(json.dumps(request).encode() + b"\n")
            self._channel.flush()
            return json.loads(self._channel.readline())

    def _run(self, tool: str, arguments: Json, run: Callable[[Json], Any]) -> Any:
        self._running.append((tool, arguments))
        try:
            result = run(arguments)
        finally:
            self._running.remove((tool, arguments))
        if isinstance(result, str):
            return result.replace(self._kept_files, "")  # the model knows each file by its real path
        return result


def run_cron_job(job: Json, data_before: str, data_after: str) -> None:
    """Run a job as the scheduler does, without delivery or booking. The recorded data stands in for its script."""
    jobs_file = Path(os.environ["HERMES_HOME"], "cron", "jobs.json")  # the policy looks up the job's name here
    jobs_file.parent.mkdir(exist_ok=True)
    jobs_file.write_text(json.dumps({"jobs": [job]}))
    import_module("hermes_logging").setup_logging()
    scheduler: Any = import_module("cron.scheduler")
    build_prompt = scheduler._build_job_prompt

    def build_with_data(job: Json, *args: Any, **options: Any) -> str:
        prompt: str = build_prompt(job, *args, **options)
        return prompt.replace(f" {DATA_AFTER}", data_after, 1).replace(f"{DATA_BEFORE} ", data_before, 1)

    scheduler._build_job_prompt = build_with_data
    # The data goes in last, because Hermes scans a job's prompt more strictly than a script's output.
    succeeded, _, _, error = scheduler.run_job(job | {"prompt": f"{DATA_BEFORE} {job['prompt']} {DATA_AFTER}"})
    if not succeeded:
        sys.exit(str(error))


def claim_card(card: Json) -> list[str]:
    """Put the card on the trial's own board, and set up a worker as the dispatcher does. Return its arguments."""
    os.environ["HERMES_KANBAN_DB"] = os.path.join(os.environ["HERMES_HOME"], "kanban.db")
    board = import_module("hermes_cli.kanban_db")
    connect = getattr(board, "connect", None) or import_module("hermes_cli.kanban_db_connect").connect
    connection = connect()
    workspace = {"workspace_kind": "dir", "workspace_path": os.getcwd()}
    card_id = board.create_task(connection, title=card["title"], body=card["body"], assignee="default", **workspace)
    claimed = board.claim_task(connection, card_id)
    connection.close()
    os.environ["HERMES_KANBAN_TASK"] = card_id
    os.environ["HERMES_KANBAN_RUN_ID"] = str(claimed.current_run_id)
    os.environ["HERMES_KANBAN_CLAIM_LOCK"] = claimed.claim_lock
    os.environ["HERMES_KANBAN_WORKSPACE"] = os.environ["TERMINAL_CWD"] = os.getcwd()
    skills = [f"--skills={name}" for name in card["skills"]]
    query = f"work kanban task {card_id}\n\n{card['title']}\n\n{card['body']}"
    return ["chat", *skills, f"--query={query}", "-Q"]


def main() -> None:
    instructions = json.loads(Path(sys.argv[1]).read_bytes())
    try:
        if instructions["confined"]:  # the folder then exists in the sandbox alone
            os.makedirs(instructions["cwd"], exist_ok=True)
        os.chdir(instructions["cwd"])
    except OSError:
        pass  # the trial's empty workspace will do
    gate = ToolGate(instructions)
    gate.install()
    arguments = instructions["chat_arguments"]
    if "card" in instructions:
        arguments = claim_card(instructions["card"])
    sys.argv = ["hermes", *arguments]
    gate.offer(instructions["tools"])
    if "job" in instructions:
        run_cron_job(instructions["job"], instructions["data_before"], instructions["data_after"])
    else:
        import_module("hermes_cli.main").main()


if __name__ == "__main__":
    main()
