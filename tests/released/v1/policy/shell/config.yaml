model: {default: qwen3-30b}
hooks:
  pre_tool_call:
    - command: "/opt/venv/bin/hermes-tool-policy-hook"
      timeout: 10
  pre_api_request:
    - command: "/opt/venv/bin/hermes-tool-policy-hook"
      timeout: 10
  post_api_request:
    - command: "/opt/venv/bin/hermes-tool-policy-hook"
      timeout: 10
  api_request_error:
    - command: "/opt/venv/bin/hermes-tool-policy-hook"
      timeout: 10
