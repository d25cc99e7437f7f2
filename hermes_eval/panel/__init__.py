"""The health panel: the report and the current problems as one HTML file."""

from .page import FILE, refresh, render

__all__ = ["FILE", "refresh", "render"]
