"""Sets, intervals and bands given covariates.

`prediction_intervals` (in `intervals`) is fitted in four steps:

1. `table` reads X, y and the design: the groups, subjects, weights and incomplete rows.
2. `plan` chooses the method and the size of the *pilot*, the proper training set, from the table's shape.
3. `training` runs that method, and ends with a *ranker*.
   - A small table gets full conformal prediction. All of it is in `unsplit`, starting at `unsplit.ranker`.
   - A larger one is split. The pilot gives a *centre*, the point prediction, and a `law`, the spread and skew
     around it: by `curves` for one numeric covariate, and otherwise by `learning` and `model`. `ranks` then
     scores the other rows under that law, and sorts the scores.
   - `cv_plus` ranks each row under a model of the other folds.
4. An `engine` holds the centre and the ranker, and is what a result saves.

New rows are answered in three more:

5. The engine turns them into `rows`: features, a centre, a group and a weight. A row that `novelty` marks
   also gets *stand-ins*, nearby rows that the data can speak for. Together they are the *cases*.
6. `limits` turns ranks into ends, quantiles and p-values, among the values that `support` allows.
7. `interval_answers` takes the hull of each row's answer and its stand-ins', and makes the frames.

`regression_set` (in `conditional`) goes the same way, with the density of `residuals` in place of the law,
`rankers` in place of `limits`, and `set_answers`. `band` is Lei and Wasserman's method, and stands apart.
"""
