"""The `export` group."""

import click

from hermes_tool_policy.common.commands import Program

_MODULES = {"prometheus": "export_files", "csv": "export_files", "langfuse": "export_spans", "otlp": "export_spans"}


@click.group(cls=Program, package=__package__, sections={"Formats": _MODULES})
def export() -> None:
    """Hand the data to other systems."""
