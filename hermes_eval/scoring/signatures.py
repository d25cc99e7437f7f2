"""Other names for the functions of masking.py."""

from .masking import provider_signature, signature, tool_signature

mask, of_provider, of_tool = signature, provider_signature, tool_signature
