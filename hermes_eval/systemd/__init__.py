"""The timers that run the collector, the notifier, the daily gate and the weekly failure report."""
