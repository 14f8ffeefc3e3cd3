"""The forest score: its learner, the growth of a tree, and the count of out-of-bag votes."""
