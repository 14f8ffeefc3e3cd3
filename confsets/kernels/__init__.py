"""Compiled loops: arrays in, arrays out.

numba's cache does not notice a change to a callee in another file, so a kernel calls only its own file.
"""
