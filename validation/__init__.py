"""Studies and benchmarks. Each runs as `python -m validation.<name>` and exits non-zero if a claim fails."""
