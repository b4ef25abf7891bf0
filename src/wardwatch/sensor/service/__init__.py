"""A sensor that is left running: its settings, its queue on disk, its link to the store, and its health."""
