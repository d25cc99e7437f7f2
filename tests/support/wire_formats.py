"""The Responses API and Anthropic's format for the scripted model, which itself thinks in chat completions."""

import json


def chat_messages(request):
    """Return the user messages and tool results of a request in any format, as chat completions spell them."""
    messages = []
    for item in request.get("input") or request["messages"]:
        if item.get("type") == "function_call_output":
            messages.append({"role": "tool", "tool_call_id": item["call_id"], "content": item["output"]})
        elif "role" in item:
            messages.append(item)
            blocks = item.get("content") if isinstance(item.get("content"), list) else []
            for block in blocks:
                if block.get("type") == "tool_result":
                    messages.append({"role": "tool", "tool_call_id": block["tool_use_id"], "content": block["content"]})
    return messages


def responses_reply(entry, text):
    """Return the content type and body of a reply of the Responses API."""
    items = []
    if text:
        content = [{"type": "output_text", "text": text, "annotations": []}]
        items.append({"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content})
    for call in entry.calls:
        item = {"type": "function_call", "id": f"fc_{call['id']}", "call_id": call["id"], "status": "completed"}
        items.append(item | {"name": call["name"], "arguments": json.dumps(call["args"])})
    usage = {"input_tokens": entry.prompt_tokens, "output_tokens": entry.completion_tokens}
    usage["total_tokens"] = entry.prompt_tokens + entry.completion_tokens
    usage["input_tokens_details"] = {"cached_tokens": entry.cached_tokens}
    head = {"id": "resp_1", "object": "response", "model": entry.model}
    response = head | {"status": "completed", "output": items, "usage": usage}
    if not entry.stream:
        return "application/json", json.dumps(response).encode()
    events = [{"type": "response.created", "response": head | {"status": "in_progress", "output": []}}]
    for index, item in enumerate(items):
        events.append({"type": "response.output_item.added", "output_index": index, "item": item})
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    return _stream([*events, {"type": "response.completed", "response": response}])


def anthropic_reply(entry, text):
    """Return the content type and body of a reply in Anthropic's format."""
    blocks = [{"type": "text", "text": text}] if text else []
    blocks += [{"type": "tool_use", "id": c["id"], "name": c["name"], "input": c["args"]} for c in entry.calls]
    usage = {"input_tokens": entry.prompt_tokens - entry.cached_tokens, "output_tokens": entry.completion_tokens}
    usage["cache_read_input_tokens"] = entry.cached_tokens
    ending = {"stop_reason": "tool_use" if entry.calls else "end_turn"}
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": entry.model, "usage": usage}
    if not entry.stream:
        return "application/json", json.dumps(head | ending | {"content": blocks}).encode()
    events = [{"type": "message_start", "message": head | {"content": []}}]
    for index, block in enumerate(blocks):
        if block["type"] == "text":
            empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            empty, delta = {"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        events.append({"type": "content_block_start", "index": index, "content_block": block | empty})
        events.append({"type": "content_block_delta", "index": index, "delta": delta})
        events.append({"type": "content_block_stop", "index": index})
    return _stream([*events, {"type": "message_delta", "delta": ending, "usage": usage}, {"type": "message_stop"}])


def _stream(events):
    return "text/event-stream", "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events).encode()
