"""Coverage, oracle sets, symmetric differences, studies and drift."""
