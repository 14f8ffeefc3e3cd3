"""Classifiers that may refuse, and selections: on one table, or on a stream that learns as it goes.

A table is treated as a stream that has learnt its rows in a random order. `classify` (in `predict`) goes:

1. `call` reads rows, labels and options into numbers, and a `state`, which holds all that was learnt.
2. `table` shuffles the rows by their content, and puts them in the state.
3. `plan` says which first rows are the *pilot*, and has the score fitted to them. The rest are *ranked*, in
   *groups*: a group is a class under `by_class`, and otherwise all rows.
4. `learners` scores the ranked rows, and each new row under each label.
5. `ranks` calibrates: it counts the ranked rows that are stranger than the new one, and those that tie. The
   conjugate rule counts only *misclassified* rows, which another label fits at least as well as their own.
6. `answers` turns the counts into p-values and sets, and widens the sets of novel rows.
7. `result` presents them.

`classification.predict` runs steps 3 to 6, for a table's new rows and for a stream alike.

Under `subjects=` or `weights=`, and after `without_rows`, `weighting` does step 5 from sorted scores.
`select` shares step 1; `selector` then splits and ranks, and `selection` presents.
"""
