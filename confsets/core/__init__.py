"""Input checks, the rank rule, randomness, threads, warnings and saved records."""
