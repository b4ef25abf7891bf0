"""Following what is said inside TCP connections. Payload is examined and never kept."""
