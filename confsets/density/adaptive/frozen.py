"""Constants that an opened set reads. They are part of the saved format, and so are never tuned again.

Those marked "tuned" were chosen on the laws of `validation/set_sizes.py`.
"""

# For each column: more than a log density reaches in standard units.
SCORE_OFFSET = 30.0
# The score of any other value, when the only column is constant: more than any row has.
LONE_MISMATCH = 1000.0

# A warp of this scale is linear over the rows, and yet keeps the squares of absurd values finite.
LINEAR_SCALE = 1e6

# Parts share a row as if their densities were raised to this power, since a small pilot is too sure. Tuned.
TEMPERING = 0.7
# Memberships under this are dropped, so that a row moves only a few parts of each mixture.
LEAST_MEMBERSHIP = 0.01
# A row counts in full within this many standard deviations of the mean squared distance. Beyond, its
# weight falls as the square of Huber's, so that a wild row counts for nothing. Tuned.
HUBER_REACH = 6.0
# Entries of a (part, row) table that stay in the processor's cache. Rows are absorbed in chunks of this size.
TABLE_CELLS = 120_000

# Steps of EM for the mixtures' shares. Stopping early keeps several in the average, which smooths it. Tuned.
STACKING_STEPS = 12
# No mixture's support falls below this many rows, so that no row depends on a single one.
LEAST_SUPPORT = 0.1
# In rows: what a mixture of several parts forfeits at each step, so that a needless one drops out. It rises
# from 0 at the first number of ranked rows, which cannot tell which those are, at this rate for each more.
# Tuned.
CHARGE_FROM = 20
CHARGE_RATE = 0.01
MOST_CHARGE = 0.3
# A term is held within this many units of log density of the pilot's largest at that row.
LOG_RANGE = 300.0
# A candidate's count is at least this share of its count under the density of the data alone.
ASSURED_SHARE = 0.75

# Roughly the vertices of an outline: of a fixed density, and of one that each candidate changes.
FIXED_DETAIL = 1000
REFITTED_DETAIL = 400
# In log density: room for a candidate to move the parts and the threshold, when boxing the set.
BOX_SLACK = 4.0
# The parts' means are seeds too, so that few rows are needed as well.
SEED_ROWS = 200
# In the chart's scales: the largest radius of any part, which bounds the cells in an outline.
WIDEST_PART = 30
# In radii of a part: margins are flat beyond this, or the ridge of a faint, long part would be searched too.
FLAT_BEYOND = 1.0
# A thin plain part would be curved in a bent chart, so one is used only if warped mixtures have over this
# share.
BENT_CHART_SHARE = 0.25
