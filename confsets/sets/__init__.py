"""Prediction sets, p-values and anomalies, for points.

`prediction_set` (in `build`) makes a set for each group of `by=`, or one for the whole table:

1. `conformal.design` takes out the groups, the subjects and the incomplete rows, and keeps them as the
   *design*. `arguments` reads the score, and `support` the bounds and periods.
2. `ranking.pilot_for` picks the *pilot*, the proper training set. The default score, `scores.points.kde`,
   wants none from a small table.
3. `conformal.calibrate` fits the score, and gives a *ranking*. With a pilot, the default score is a fixed
   density from `density.adaptive`, and the other rows' scores are sorted once: split conformal prediction.
   With none, `density.adaptive.unsplit` fits it again with each candidate: full conformal prediction.
4. `conformal.rank.cutoff_rank` turns each alpha into a count, k = floor(alpha (ranked rows + 1)).
5. `point_set` is the result. A point is in it if at least k ranked rows are as strange. `region` finds its
   outline and volume from the same rule, through `geometry`, when they are first asked for.

`pvalues` stops after step 3, and `anomalies` tests a batch of such p-values.
"""
