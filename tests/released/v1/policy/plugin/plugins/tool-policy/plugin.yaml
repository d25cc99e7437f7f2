name: tool-policy
version: "0.1.0"
description: Tool policy and API observers (hermes-tool-policy)
