"""Constants that an opened result reads. They are stored format, never to be tuned."""

# A component whose deviance at a row is this far above the least has no share of it: the share would be
# under exp(-10). Version 1 records are fitted again through this cut.
NO_SHARE = 20.0
