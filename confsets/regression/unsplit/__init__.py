"""Full conformal regression of one response, for tables too small to split. Start at `ranker.py`."""
