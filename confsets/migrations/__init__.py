"""Records of earlier versions, as today's results.

Migrations form a chain: each takes the fields that a kind had in one version, by name, and returns what it
has in the next. A kind with no migration for a version kept its fields. Version 1 stored rows, options and
seeds but no fits, so the step from it fits again, with the constants that version 1 used.
"""

from confsets.migrations import adaptive, bands, labels, models, regression, series, sets  # noqa: F401
