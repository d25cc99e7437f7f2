"""Cut one run's turn out of the messages of its session.

When Hermes compresses a session it keeps the old messages, and writes after them: a copy of the first few, a summary,
and a copy of the last few. No column tells a copy from a new message, and a copy may have a new time.
"""

from collections import defaultdict
from collections.abc import Hashable

from ..store.run import StoredRun, moment
from .sessions import Message

SLACK_S = 2.0  # a turn that fails at once may store its prompt after its last line in the log
ONE_WRITE_S = 0.01  # copies are written together; a new message waits for the model or a tool
LONGEST_WAIT_S = 60  # from sending a prompt to the start of its turn, if no other turn is under way
LONGEST_HEAD = 20  # messages that compression keeps from the start of a session


def turn_of(run: StoredRun, session: list[Message]) -> list[Message]:
    """Return the messages from a run's prompt to its end, each once; none if the session has none of that time."""
    messages = _without_copies(session)
    roles = [message.role for message in messages if not message.is_summary]
    only_turn_fits = roles.count("user") == 1 and roles.count("assistant") == run.metric("api_calls")
    turn = _by_time(run, messages)
    if not turn and only_turn_fits:
        return messages  # the log was read in another time zone
    while turn and turn[-1].is_summary:  # made after the turn
        turn.pop()
    return turn


def _by_time(run: StoredRun, messages: list[Message]) -> list[Message]:
    if run.at is None or run.ended is None:
        return []
    end = run.ended
    if run.wall_s is None:
        end = moment(run.record().get("last_seen_at")) or end
    during = [index for index, message in enumerate(messages) if run.at <= message.at <= end + SLACK_S]
    if not during or _is_answered_after(messages[during[0] :], end + SLACK_S):
        return _unanswered_prompt(messages, run.at)
    first = during[0]
    if messages[first].is_summary and during[1:]:  # the session was compressed before the prompt was stored
        first = during[1]
    began = first
    # A gateway dates a prompt by when it was sent, which can be long before its turn.
    while first > 0 and not messages[first].is_from_user:
        first -= 1
    # Hermes also speaks as the user within a turn, to nudge the model. A later prompt is answered after the end.
    for index in range(began + 1, len(messages)):
        if messages[index].is_from_user and any(message.at > end for message in messages[index : index + 2]):
            return messages[first:index]
    return messages[first:]


def _is_answered_after(messages: list[Message], end: float) -> bool:
    """Say whether the messages begin with the prompt of a later turn, which was sent while this one ran."""
    return len(messages) > 1 and messages[0].is_from_user and messages[1].role == "assistant" and messages[1].at > end


def _unanswered_prompt(messages: list[Message], began: float) -> list[Message]:
    """Find the prompt of a turn that got no reply. A gateway dates it a little before the turn began."""
    earlier = [message for message in messages if message.at < began][-1:]
    return [message for message in earlier if message.is_from_user and message.at >= began - LONGEST_WAIT_S]


def _without_copies(session: list[Message]) -> list[Message]:
    kept: list[Message] = []
    times: dict[Hashable, set[float]] = defaultdict(set)  # of the kept messages, by fingerprint
    latest = 0.0
    after_summary = False  # whether only copies have followed the last summary
    last_to_copy: Hashable | None = None  # the message before that summary, until its copy has come
    for message in session:
        fingerprint = _fingerprint(message)
        same_write = message.at <= latest + ONE_WRITE_S
        latest = max(latest, message.at)
        in_copied_tail = after_summary and (same_write or last_to_copy is not None)
        if message.at in times[fingerprint] or (in_copied_tail and times[fingerprint]):
            if fingerprint == last_to_copy:
                last_to_copy = None
            continue
        after_summary = message.is_summary
        if message.is_summary and kept:
            del kept[len(kept) - _copied_head(kept) :]
            last_to_copy = _fingerprint(kept[-1])
        times[fingerprint].add(message.at)
        kept.append(message)
    return kept


def _copied_head(messages: list[Message]) -> int:
    """Count how many of the last messages repeat the first ones."""
    for length in range(min(LONGEST_HEAD, len(messages) // 2), 0, -1):
        if list(map(_fingerprint, messages[:length])) == list(map(_fingerprint, messages[-length:])):
            return length
    return 0


def _fingerprint(message: Message) -> Hashable:
    """Return what a message shares with its copy. Compression shortens calls and results, so they go by id."""
    if message.call_id:
        return message.role, message.call_id
    if message.requests:
        return message.role, tuple(str(request.get("id")) for request in message.requests)
    return message.role, message.content
