import numpy as np
import pandas as pd

from validation.rate import is_falling


def test_a_difference_that_was_not_measured_does_not_count_as_falling():
    assert is_falling(pd.Series([3.0, 2.0, 2.5])).tolist() == [True, True, False]
    assert not is_falling(pd.Series([np.nan, np.nan, np.inf])).any()
