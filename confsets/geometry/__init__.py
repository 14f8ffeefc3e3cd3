"""Margins in; intervals, polygons and volumes out."""
