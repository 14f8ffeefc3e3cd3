# pkgbuild runs this before it builds a tarball, as it does for remotes and devtools. It brings in the Python code.
source("R/carried_python.R")

# remotes::install_local() copies this folder alone, and notes where it was.
remote <- read.dcf("DESCRIPTION", c("RemoteType", "RemoteUrl"))[1, ]
was_moved <- identical(remote[["RemoteType"]], "local") && !is_clone("..")
clone <- if (was_moved) dirname(remote[["RemoteUrl"]]) else ".."
if (!is_clone(clone)) stop("r-bridge must be built inside a clone of confsets, whose Python code it carries")
copy_python(clone, "inst/python")
