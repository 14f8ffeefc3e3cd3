"""Constants that an opened result reads. They are part of the stored format, so never change them."""

# The kernel is Student's t with 2 * POWER - d degrees of freedom: nearly Gaussian, but it needs no
# exponential, and it does not underflow far from the data.
POWER = 16
# The masses at which a score is read, around the usual levels.
MASSES = (0.02, 0.1, 0.5)
# The quasi-random points that give those masses, to about 0.01.
MASS_POINTS = 512
# Log densities are sorted into this many bins, each this many times the root of the responses' number wide.
MASS_BINS = 200
BIN_WIDTH = 0.1
# It is added to a density before its logarithm is taken.
TINY = 1e-300
# In standard deviations: a tilt is level beyond this, so that a tilted density still falls to 0.
FURTHEST_TILTED = 5.0
