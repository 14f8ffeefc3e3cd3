"""Constants that an opened result reads when it is measured. They are stored format, never to be tuned.

A shape is not stored: it is found again from the saved fit and seed. So each of these moves an opened
result's `regions`, `summary` or `cluster`, though only within its `volume_error`, and none moves a p-value.
The same holds for the numbers that are explained where they stand in this folder. All trade time against
precision. Lengths are in a field's scales.
"""

# Any set

# Roughly the vertices of an outline, or the draws in a batch; and the same for a costly margin.
DETAIL = 1000
COSTLY_DETAIL = 400
# A set that reaches this many times further than its seeds is taken to be unbounded.
HORIZON = 1e6
# The points tried in each round of a search outwards.
SEARCH_POINTS = 48

# On the line

# The step at which any undecided stretch is read, and the narrowest piece or gap looked for.
LINE_STEP = 0.25
NARROWEST = 1e-7
# Further rounds of readings, once no cell has to be split.
SPARE_ROUNDS = 6
# An end is found to this share of its cell.
END_TOLERANCE = 1e-13

# In the plane

# The cell at which any undecided area is read, and the largest on which a winding boundary is traced.
READ_CELL = 0.5
TRACE_CELL = 0.25
# A boundary is not winding if the margin there bends by less than this share of its rise.
GENTLE_BEND = 0.05
# Further halvings in search of pieces and holes that fit inside one traced cell. A seed on the wrong side of
# its cell is proof of one, and is pursued further.
SPECK_LEVELS = 6
SEED_LEVELS = 24
# A vertex is on the boundary to about this share of its cell.
VERTEX_TOLERANCE = 5e-3
# A regular polygon of this many vertices holds 99% of its circle.
FEWEST_VERTICES = 24
# A margin that no chord's error explains, and the share of rows that an outline may lose in specks.
WELL_INSIDE = 0.05
MISSED_SHARE = 0.01

# In more columns

# The standard error aimed at for a sampled volume.
RELATIVE_ERROR = 0.005
# An importance sampler's first centres, its widths, its rounds of adapting, and the rays that size it.
FIRST_CENTRES = 256
WIDTHS = 10
ADAPTING_ROUNDS = 4
RAYS = 32
# Rival sets are compared on this many draws, which are renewed once a relative standard error passes the
# second. Version 1 records choose their bandwidths again with these.
SHARED_DRAWS = 2000
SHARED_ERROR = 0.06
# The nearest nodes that each is tried against, and then the shortest links tried from each component.
GRAPH_NEIGHBOURS = 12
BRIDGES = 24
# The most components for which bridges beyond the nearest neighbours are tried.
MOST_BRIDGED = 200
