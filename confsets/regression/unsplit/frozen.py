"""The constants of the unsplit score. An opened result reads them: they are stored format, never to be tuned.

"Tuned" means on the tuning tables of `validation/small_tables.py`, and on simulated ones. No value here
affects validity.
"""

# A column's bulk runs between the order statistics that leave this share of the rows on each side, so it is
# also the share of wild cells that is withstood. Chosen so that 3 rows in 20 may be wild.
TAIL_SHARE = 0.15
# A response is wild this many bulk widths beyond the bulk: 9.3 standard deviations from a normal mean.
RESPONSE_FENCE = 4.0
# A row's noise starts to grow when a covariate is this many bulk widths beyond the bulk. Tuned.
COVARIATE_FENCE = 3.0
# Covariates are cut off this many bulk widths away, so that their eighth powers are finite.
FARTHEST_COVARIATE = 1e12
# In a model's likelihood a row's noise variance counts as at most this, so that a wild cell cannot by its
# size alone decide between a covariate and its logarithm. It stands for a chance of 1 in 100.
MOST_COUNTED_VARIANCE = 1e4
# A covariate's logarithm is log(1 + x / offset), with an offset of this share of a low positive value.
LOG_OFFSET = 0.1
# An indicator is divided by this, so that two categories lie as far apart as rows two standard deviations apart.
INDICATOR_SPREAD = 0.5**0.5

# The curves are cos(k arccot(t / CURVE_REACH)), where t is in standard deviations. Tuned.
CURVE_REACH = 1.7
# The numeric columns share about this many curves, but each has between the next two numbers. Tuned.
CURVES_IN_ALL = 20
FEWEST_CURVES = 2
MOST_CURVES = 12
# The prior standard deviation of curve k falls as (k / 2) to the minus this power. Tuned.
CURVE_DECAY = 1.25
# The prior size of all the products of two columns together, over that of a curve. Tuned.
PRODUCT_SIZE = 0.7
# With more columns than these there are no products, and no curves. Chosen for speed.
MOST_COLUMNS_FOR_PRODUCTS = 7
MOST_COLUMNS_FOR_CURVES = 20
# Prior variances of the linear part and of the rest, over the noise's: a weak, a fair and a strong signal. Tuned.
LINEAR_VARIANCES = (0.1, 3.0, 300.0)
CURVE_VARIANCES = (0.1, 3.0, 100.0)
# A model's weight is its marginal likelihood to this power. Tuned.
TEMPERING = 0.35
# In the Jacobian of the root, a zero counts as this share of a small positive response. For counts that is
# about the root's mean slope between 0 and 1.
ZERO_SHARE = 0.25

# Residuals are cut off at this many standard deviations when the scale and the skew are fitted. Tuned.
RESIDUAL_CAP = 2.5
# The numeric columns share this many curves for the scale, and each has at least one. Tuned.
SCALE_CURVES = 6
# The prior variance of the scale's coefficients together, over the variance of a residual's size. Tuned.
SCALE_VARIANCE = 0.04
# With more columns than this the scale is constant. Chosen for speed.
MOST_COLUMNS_FOR_SCALE = 40
# No row's scale is under this share of the mean scale.
LEAST_SCALE = 0.2
# The skew is shrunk as if there were this many more rows, with none. Tuned.
SKEW_PRIOR_ROWS = 50.0

# Scores this close are ties. They are in standard deviations, and their round-off is far smaller.
TIE = 1e-7
# The search first tries candidates at these distances from the fit, in predictive standard deviations.
PROBES = (-16.0, -8.0, -5.0, -3.4, -2.4, -1.6, -0.8, 0.0, 0.8, 1.6, 2.4, 3.4, 5.0, 8.0, 16.0)
# An end is found to within this share of a predictive standard deviation, and is then rounded outwards.
PRECISION = 1e-7
# A set may have holes, so its search tries more: every quarter of a standard deviation, out to 4.
PROBES_FOR_PIECES = (-16.0, -8.0, -5.0, *(step / 4 for step in range(-16, 17)), 5.0, 8.0, 16.0)
# A set of more pieces than this has its last ones joined.
MOST_PIECES = 16
