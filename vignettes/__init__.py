"""What the reports share. `make vignettes` renders the .qmd files beside this one."""
