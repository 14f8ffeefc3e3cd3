"""Scores for labelled rows. `learner` says what the stream engine asks of them."""
