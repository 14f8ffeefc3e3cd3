"""Compiled loops: arrays in, arrays out.

A kernel reaches another file through its module (`lanes.load`), which is how its cache learns of changes there.
"""
