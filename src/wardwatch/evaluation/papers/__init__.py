"""The two published studies, run again on the data sets that a user has. Each has a `reproduce` function."""
