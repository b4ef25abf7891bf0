"""Quinlan's C4.5 (release 8): `sorting` and `counting` the columns, choosing `splits`, `growing` and `pruning`."""
