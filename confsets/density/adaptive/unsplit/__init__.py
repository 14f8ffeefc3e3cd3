"""The default density of a small table, fitted anew to each augmented sample. Start at `ranker.py`."""
