"""Hermes' built-in tools: their read/write class, arguments and spellings."""

from fnmatch import fnmatchcase


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


READ = _names("""
    read_file search_files read_terminal web_search web_extract x_search session_search skill_view skills_list clarify
    browser_snapshot browser_get_images browser_vision vision_analyze video_analyze tool_search tool_describe
    kanban_show kanban_list kanban_attachments project_list ha_list_entities ha_get_state ha_list_services
    feishu_doc_read feishu_drive_list_comments feishu_drive_list_comment_replies spotify_search
    yb_query_group_info yb_query_group_members yb_search_sticker
    read_window_below a2a_discover a2a_list a2a_history
    rl_check_status rl_get_current_config rl_get_results rl_list_environments rl_list_runs
    mcp_filesystem_read_file mcp_filesystem_read_text_file mcp_filesystem_read_multiple_files
    mcp_filesystem_list_directory mcp_filesystem_list_directory_with_sizes mcp_filesystem_directory_tree
    mcp_filesystem_get_file_info mcp_filesystem_search_files
""")
WRITE = _names("""
    write_file patch terminal process close_terminal execute_code delegate_task todo memory skill_manage cronjob
    browser_navigate browser_click browser_type browser_scroll browser_back browser_press browser_console browser_cdp
    browser_dialog computer_use send_message discord discord_admin tool_call mixture_of_agents
    image_generate text_to_speech video_generate xai_video_edit xai_video_extend
    kanban_complete kanban_block kanban_unblock kanban_heartbeat kanban_comment kanban_create kanban_link
    kanban_attach kanban_attach_url project_create project_switch ha_call_service
    feishu_drive_reply_comment feishu_drive_add_comment yb_send_dm yb_send_sticker
    spotify_playback spotify_devices spotify_queue spotify_playlists spotify_albums spotify_library
    rl_edit_config rl_select_environment rl_start_training rl_stop_training rl_test_inference
    browser_exec browser_vault manage_connections manage_catalog kanban_request_review kanban_request_changes
    desktop_project desktop_preview drive_preview annotate_preview focus_pane react_to_message gui_tour show_tip
    set_theme setup_beat kanban_schedule a2a_call a2a_orchestrate
""")
RUN_CODE = ("terminal", "execute_code", "browser_exec")
KINDS_OF_RUN = ("cron", "kanban", "chat")
FILE_TOOLS = _names("read_file write_file patch search_files")
ARGUMENTS = {
    "terminal": "command background timeout workdir pty notify_on_complete watch_patterns notify heartbeat "
    "persist_on_release",
    "execute_code": "code reset",
    "read_file": "path offset limit",
    "write_file": "path content cross_profile",
    "patch": "mode path old_string new_string replace_all patch cross_profile",
    "search_files": "pattern target path file_glob limit offset output_mode context order",
    "web_search": "query limit",
    "web_extract": "urls char_limit",
    "browser_navigate": "url",
}
# The toolsets that are not named after a tool of theirs, with those tools or globs for them.
TOOLSETS = {
    "file": "read_file write_file patch search_files",
    "web": "web_search web_extract",
    "search": "web_search",
    "browser": "browser_*",
    "skills": "skills_list skill_view skill_manage",
    "code_execution": "execute_code",
    "delegation": "delegate_task",
    "vision": "vision_analyze",
    "video": "video_analyze",
    "image_gen": "image_generate",
    "video_gen": "video_generate xai_video_*",
    "tts": "text_to_speech",
    "kanban": "kanban_*",
    "project": "project_* desktop_project",
    "homeassistant": "ha_*",
    "feishu_doc": "feishu_doc_*",
    "feishu_drive": "feishu_drive_*",
    "yuanbao": "yb_*",
    "spotify": "spotify_*",
    "a2a": "a2a_*",
    "connections": "manage_connections",
    "debugging": "terminal process web_* read_file write_file patch search_files",
    "safe": "web_* vision_analyze image_generate",
}
RENAMED = {"todo": "todo_list", "cronjob": "cronjob_manage", "process": "process_manage"}
_OLD_NAMES = {new: old for old, new in RENAMED.items()}


def tidy(name: str) -> str:
    """Put a tool's name or a glob in lower case, with `_` where Hermes would put one. A `-` in a range stays."""
    name = name.strip().lower().replace(".", "_").replace(" ", "_")
    in_brackets = name.partition("[")[2].rpartition("]")[0]
    return name if "-" in in_brackets else name.replace("-", "_")


def canonical(name: str) -> str:
    """Return the oldest spelling of a tool's name, by which all its spellings are compared."""
    name = tidy(name)
    if name.startswith("mcp__"):
        return "mcp_" + name[5:].replace("__", "_", 1)
    return _OLD_NAMES.get(name, name)


def builtin_access(name: str) -> str | None:
    """Return the class of a built-in tool, `read` or `write`, or None for any other tool."""
    name = canonical(name)
    if name in READ:
        return "read"
    return "write" if name in WRITE else None


def is_glob(text: str) -> bool:
    """Tell whether a text has a wildcard."""
    return "*" in text or "?" in text or "[" in text


def same_key(one: str, other: str) -> bool:
    """Tell whether two keys of a manifest are spellings of one tool, or of one glob."""
    if is_glob(one) or is_glob(other):
        return tidy(one) == tidy(other)
    return names_tool(one, other)


def names_tool(key: str, tool: str) -> bool:
    """Tell whether a manifest's name or glob means this tool, in any of its spellings."""
    key, given = tidy(key), tidy(tool)
    tool = given
    # The old MCP spelling does not show where the server's name ends, so two new ones are compared as they are.
    if not (key.startswith("mcp__") and tool.startswith("mcp__")):
        key, tool = canonical(key), canonical(tool)
    if not is_glob(key):
        return key == tool
    if given.startswith("mcp_") and "__" not in given:
        key = key.replace("__", "_")  # a glob for the new spelling, such as *__delete_*
    spellings = (tool, RENAMED.get(tool, given))
    if key[-1] == "*" and not is_glob(key[:-1]):  # the usual glob needs no regular expression compiled
        return any(spelling.startswith(key[:-1]) for spelling in spellings)
    return any(fnmatchcase(spelling, key) for spelling in spellings)
