"""What R asks of classifiers and selections, beyond their public members."""

from typing import Any

from confsets.labels.result import StreamResult
from confsets.labels.selection import Selection


def class_rates(result: StreamResult, alpha: Any) -> dict[str, Any]:
    return result._class_rates(alpha)


def is_classifier(result: StreamResult) -> bool:
    return result._is_classifier


def selection_curve(result: Selection) -> dict[str, Any]:
    return result._curve()


def select_again(result: Selection, X_new: Any, fdr: Any = None) -> Selection:
    """As R's `predict` does, it gives an incomplete row a missing answer."""
    return result._predicted(X_new, fdr, nan_policy="omit")
