"""The signs of `brute_force` that are found in logins and flow events."""
