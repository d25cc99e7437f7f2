name: tool-policy
version: "0.1.0"
description: Tool policy and API observers (hermes-tool-policy)
provides_hooks: [pre_tool_call, pre_api_request, post_api_request, api_request_error, subagent_start]
provides_middleware: [llm_execution]
