"""Runs the reports' code at a small size, in a process that they share so that it starts only once."""

import os
import re
import warnings

CODE = re.compile(
    r"^```\{python\}\n(?:#\|[^\n]*\n)*(.*?)^```$|`\{python\} ([^`]+)`", re.MULTILINE | re.DOTALL
)


def start(folder):
    os.environ.update(VIGNETTES_SIZE="small", STUDIES_DATA=folder, IPYTHONDIR=folder, MPLBACKEND="Agg")
    import vignettes.report  # noqa: F401 (it makes warnings errors)


def run(text):
    """Raise the first error of a report's cells and inline code. Quarto's kernel is IPython too."""
    from IPython import InteractiveShell
    from matplotlib import pyplot

    shell = InteractiveShell.instance(colors="nocolor")
    shell.reset()
    with warnings.catch_warnings():
        for cell, inline in CODE.findall(text):
            shell.run_cell(cell or inline).raise_error()
            for number in pyplot.get_fignums():
                pyplot.figure(number).canvas.draw()
            pyplot.close("all")
