"""Constants that an opened result reads. They are part of the stored format, so never change them."""

# A model's round-off, as a share of the response. It must not break the ties of a perfect fit.
ROUND_OFF = 1e-14
# In scales: further residuals are all alike, and their squares stay finite.
FURTHEST = 1e100
# The largest fitted chance of an atom, so that the other responses keep a finite score.
MOST_ATOM_CHANCE = 0.99
# The points, and their seed, from which the volume of a set around the responses' mean is estimated.
MEAN_SET_POINTS = 8192
MEAN_SET_SEED = 0
# An end that falls this little short of a whole number is rounded to it.
NEARLY_WHOLE = 1e-9
# Around a fitted model with few rows, the log likelihood by which a width that follows the fit must beat a
# constant one. By chance it does so in about one sample in twenty.
POWER_PENALTY = 2.0
