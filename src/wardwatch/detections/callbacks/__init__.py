"""The parts of the `beaconing` family."""
