"""Input checks, options, gaps, randomness, threads, warnings and saved records."""
