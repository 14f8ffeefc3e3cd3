# The Python code that this package carries. Git holds it once, beside the R package, and has no link to it, since a
# clone on Windows cannot follow one. So it is copied in: by bootstrap.R for a tarball, and below for a folder.

carried_python <- function() system.file("python", package = "confsets")

is_clone <- function(folder) all(file.exists(file.path(folder, c("pyproject.toml", "confsets/__init__.py"))))

# Replaces `destination` by the clone's Python package and its list of requirements.
copy_python <- function(clone, destination) {
  modules <- list.files(file.path(clone, "confsets"), "[.]py$", recursive = TRUE)
  files <- c("pyproject.toml", file.path("confsets", modules))
  unlink(destination, recursive = TRUE)
  for (folder in unique(dirname(file.path(destination, files)))) {
    dir.create(folder, recursive = TRUE, showWarnings = FALSE)
  }
  if (!all(file.copy(file.path(clone, files), file.path(destination, files)))) {
    stop("could not copy the Python code to ", destination)
  }
}

# R runs this as it installs, in the package's source folder. A configure script would need Rtools on Windows.
if (nzchar(Sys.getenv("R_PACKAGE_DIR")) && is_clone("..")) {
  copy_python("..", file.path(Sys.getenv("R_PACKAGE_DIR"), "python"))
}
