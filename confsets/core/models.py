"""Users' scikit-learn models, made repeatable."""

from typing import Any


def seeded_clone(model: Any, seed: int) -> Any:
    """A private copy in which every `random_state` left at None is set, a splitter's included."""
    from sklearn.base import clone

    model = clone(model)
    for name, value in model.get_params().items():
        option = name.rpartition("__")[2]
        if option == "random_state" and value is None:
            model.set_params(**{name: seed % 2**32})
        elif option == "cv" and getattr(value, "random_state", 0) is None:
            value.random_state = seed % 2**32
    return model
