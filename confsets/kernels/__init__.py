"""Compiled loops: arrays in, arrays out.

A kernel reaches another file through its module (`lanes.load`), so that its cache sees changes there.
"""
