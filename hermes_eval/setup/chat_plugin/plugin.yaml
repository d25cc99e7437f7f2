name: hermes-eval-chat
version: "1"
description: /jobs, /why and /mute, answered by hermes-eval without a model
