"""Kernel models: `inputs`, `landmarks`, feature `maps` and linear `heads`, put together in `fitting`."""
