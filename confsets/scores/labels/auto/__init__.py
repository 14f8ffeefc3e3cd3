"""The default score: a kernel tuned on a pilot, and ridge regression under it, whole or cell by cell."""
