"""The marks that a spreadsheet export leaves on a frame when it is read with the wrong settings."""

import re

import pandas as pd

_TEXT_HINTS = {
    r"[^;\t]*[;\t].*": "read the file with the right separator",
    r"[-+]?[\d.,]+\s*%": "remove the percent signs",
    r"[-+]?\d+([.,'\s]\d{3})*,\d+|[-+]?\d+([.,'\s]\d{3})+(\.\d+)?": (
        "read the file with the right decimal and thousands marks"
    ),
    r"[-+]?([$€£¥]\s*[-+]?[\d.,]+|[\d.,]+\s*[$€£¥])": "remove the currency signs",
}
_SPREADSHEET_ERROR = re.compile(r"#(N/A|DIV/0!|NAME\?|(VALUE|REF|NUM|NULL)!)")
_NUMBER_WITH_COMMA = re.compile(r"\s*[-+]?[\d.]+(,\d+)?\s*")


def text_hint(cell: str) -> str:
    """How to make this text a number, as the end of a message; empty if that is not plain."""
    text = cell.strip()
    if text != cell and re.fullmatch(r"(?i)true|false|[-+]?\d*\.?\d+", text):
        return "; strip the spaces"
    return next((f"; {hint}" for form, hint in _TEXT_HINTS.items() if re.fullmatch(form, text)), "")


def check_export(frame: pd.DataFrame, first_kind: str, name: str) -> None:
    """Refuse the two misreadings that leave only numbers. Names are slow to look up, so they come last."""
    if first_kind == "i" and frame.columns[0] == "Unnamed: 0" and frame.iloc[:, 0].is_unique:
        raise ValueError(
            f"{name}: column 'Unnamed: 0' looks like the file's row numbers; "
            "read it with index_col=0, or rename the column if it is a measurement"
        )
    # Cut at its decimal commas, the line 1,5;2,25 becomes the number 25 under the index (1, "5;2").
    if frame.shape[1] == 1 and frame.index.dtype.kind == "O" and len(frame):
        column, label = frame.columns[0], frame.index[0]
        parts = label if isinstance(label, tuple) else [label]
        for separator in ";\t":
            if separator in str(column) and any(separator in str(part) for part in parts):
                raise ValueError(
                    f"{name}: column {column!r} is several columns cut at their decimal commas; "
                    f"read the file with sep={separator!r} and decimal=','"
                )


def misreading(categories: pd.Index) -> str | None:
    """Why a file's column of numbers came to be read as categories, if it did."""
    texts = [cell for cell in categories if isinstance(cell, str)]
    errors = [cell for cell in texts if _SPREADSHEET_ERROR.fullmatch(cell)]
    if errors:
        return f"the spreadsheet error {errors[0]!r} as a category; fix that cell"
    numbers = len(texts) == len(categories) and all(map(_NUMBER_WITH_COMMA.fullmatch, texts))
    if numbers and any("," in cell for cell in texts):
        return "numbers with decimal commas as categories; read the file with the right decimal mark"
    return None
