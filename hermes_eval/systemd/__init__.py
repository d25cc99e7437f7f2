"""The timers that run the collector, the daily gate and the weekly failure report."""
