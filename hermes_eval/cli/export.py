"""The `export` group."""

import click

from hermes_tool_policy.common.commands import Program

_MODULES = {"prometheus": "export_files", "csv": "export_files", "langfuse": "export_spans", "otlp": "export_spans"}


@click.group(cls=Program, lazy={name: f"{__package__}.{module}:{name}" for name, module in _MODULES.items()})
def export() -> None:
    """Hand the data to other systems."""
