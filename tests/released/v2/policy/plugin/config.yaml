model: {default: qwen3-30b}
plugins:
  enabled:
    - tool-policy
