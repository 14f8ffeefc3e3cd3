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
# With wild cells in this many rows, models that take them for a long tail are added. Chosen so that a far new
# row and one error in the data do not suffice.
FEWEST_IN_LONG_TAIL = 3
# Covariates are cut off this many bulk widths away, so that their eighth powers are finite.
FARTHEST_COVARIATE = 1e12
# In a model's likelihood a row's noise variance counts as at most this, so that a wild cell cannot by its
# size alone decide between a covariate and its logarithm. It stands for a chance of 1 in 100.
MOST_COUNTED_VARIANCE = 1e4
# A covariate's logarithm is log(1 + x / offset), with an offset of this share of a low positive value.
LOG_OFFSET = 0.1
# An indicator is divided by this, so that two categories lie two standard deviations apart.
INDICATOR_SPREAD = 0.5**0.5

# The curves are cos(k arccot(t / CURVE_REACH)), where t is in standard deviations. Tuned.
CURVE_REACH = 1.7
# The numeric columns share about this many curves, but each has between the next two numbers. Tuned.
CURVES_IN_ALL = 20
FEWEST_CURVES = 4
MOST_CURVES = 12
# The prior standard deviation of curve k falls as (k / 2) to the minus this power. Tuned.
CURVE_DECAY = 1.25
# The prior size of all the products of two columns together, over that of a curve. Tuned.
PRODUCT_SIZE = 0.7
# With more columns than these there are no products, and no curves. Chosen for speed.
MOST_COLUMNS_FOR_PRODUCTS = 7
MOST_COLUMNS_FOR_CURVES = 20
# Prior variances over the noise's: of the numeric columns, of the categories, and of the curves and products.
# They stand for a weak, a fair and a strong signal, and for a strong one that is mostly a plane. Tuned.
PRIOR_VARIANCES = ((0.1, 0.1, 0.1), (3.0, 3.0, 3.0), (300.0, 300.0, 100.0), (300.0, 0.1, 1.0))
# For a nearly exact fit, or one to the difference of two nearly equal columns. Larger ones lose digits.
NEARLY_FLAT_PRIOR = (1e6, 1e4, 1e4)
# Where there are no products, models of this many selected columns are added, if there are 5 rows for each.
SELECTED_COLUMNS = (1, 2, 3, 4, 6, 8, 12)
ROWS_PER_SELECTED_COLUMN = 5
# The prior variance of each one's coefficient, over the noise's: that of a strong effect.
SELECTED_VARIANCE = 10.0
# A model's weight is its marginal likelihood to this power. Tuned.
TEMPERING = 0.35
# In that likelihood the worst row counts as at most this many standard deviations out, which the
# worst of a few hundred normal rows seldom is.
MOST_COUNTED_RESIDUAL = 3.5
# In the Jacobian of the root, a zero counts as this share of a small positive response. For counts that is
# about the root's mean slope between 0 and 1.
ZERO_SHARE = 0.25

# Huber's correction cuts residuals at this many typical sizes, beyond which 1% of normal ones lie.
HUBER_LIMIT = 2.5
# Full steps would oscillate between two rows that share a category. These leave 4% of an outlier's pull.
HUBER_STEPS = 3
HUBER_STEP_SIZE = 2 / 3
# It averages the models by how far their weights exceed this share of the largest. Chosen for speed.
LEADING_SHARE = 0.6
# No typical size is under about this many standard deviations.
LEAST_TYPICAL_SIZE = 1e-3

# Residuals are cut off at this many typical sizes when the scale and the skew are fitted. Tuned.
RESIDUAL_CAP = 2.5
# The numeric columns share this many curves for the scale, and each has at least one. Tuned.
SCALE_CURVES = 6
# The prior variance of the scale's coefficients together, over the variance of a residual's size. Tuned.
SCALE_VARIANCE = 0.04
# With more columns than this the scale is constant. Chosen for speed.
MOST_COLUMNS_FOR_SCALE = 40
# No row's scale is under this share of the mean scale.
LEAST_SCALE = 0.2
# The two tails are made equally long at about this share of the rows, which suits levels of 90% and 95%.
TAIL_POINT = 0.05
# A tail's length is kept between these many typical sizes, so that a few outliers do not set it.
SHORTEST_TAIL = 0.5
LONGEST_TAIL = 4.0
# A log ratio of the tails' lengths is halved if its square is this over the number of rows, which is at
# nearly twice its standard error in a normal sample.
SKEW_DOUBT = 10.0

# For a set, the scores' density is Student's t with this many degrees of freedom, or a kernel estimate whose
# bandwidth, in standard deviations, is this widest one or a half or a quarter of it.
DENSITY_FREEDOM = 6.0
WIDEST_BANDWIDTH = 0.5
# A kernel estimate gets equal weight once its log likelihood is this much higher, as is rare by chance.
KERNEL_HANDICAP = 6.0
# Scores beyond this many standard deviations are no kernels, and rank by their size alone.
KERNEL_REACH = 4.0

# Scores this close are ties. They are in standard deviations, and their round-off is far smaller.
TIE = 1e-7
# The search first tries candidates at these distances from the fit, in predictive standard deviations.
PROBES = (-10.0, -5.5, -3.4, -2.2, -1.3, 0.0, 1.3, 2.2, 3.4, 5.5, 10.0)
# It also tries each value that this share of the responses have, where a tie may keep a single point.
ATOM_SHARE = 0.05
# An end is found to within this share of a predictive standard deviation, and is then rounded outwards.
PRECISION = 1e-7
# A set may have holes, so its search tries more: a probe for each narrowest bandwidth, out to KERNEL_REACH.
PROBES_FOR_PIECES = (-16.0, -8.0, -5.0, *(step / 8 for step in range(-32, 33)), 5.0, 8.0, 16.0)
# A set of more pieces than this has its last ones joined.
MOST_PIECES = 16
