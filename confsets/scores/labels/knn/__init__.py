"""The knn score for labelled rows: its learner, each row's neighbours, and the search for them."""
