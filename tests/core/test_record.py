import copy
import datetime
import io
import pickle
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow
import pytest

import confsets as cs
from confsets.core.record import VERSION, saved
from confsets.labels.settings import Default

DAYS = pd.date_range("2024-10-26", periods=3)
INDEXES = {
    "range": pd.RangeIndex(10, 4, -2, name="row"),
    "repeated": pd.Index([2, 2, 0], dtype="int16"),
    "float": pd.Index([0.5, np.nan, -1]),
    "boolean": pd.Index([True, False, True]),
    "text": pd.Index(["é", None, "日本"], name=("a", 1)),
    "text as objects": pd.Index(["a", "b", "c"], dtype=object),
    "string": pd.Index(["a", None, "c"], dtype="string"),
    "nullable": pd.Index([2**62 + 1, None, 3], dtype="Int64"),
    "nullable boolean": pd.Index([True, None, False], dtype="boolean"),
    "arrow": pd.Index(["a", None, "c"], dtype=pd.ArrowDtype(pyarrow.string())),
    "arrow decimal": pd.Index([Decimal("1.5"), None, 2], dtype=pd.ArrowDtype(pyarrow.decimal128(5, 2))),
    "mixed": pd.Index([1, "a", (2, DAYS[0])], dtype=object),
    "pandas scalars": pd.Index([pd.NA, pd.NaT, pd.Timedelta(5)], dtype=object),
    "more scalars": pd.Index(
        [pd.Period("2024Q1"), pd.Interval(0, 1), np.datetime64("2024-01-02")], dtype=object
    ),
    "tuples": pd.Index([(1, 2), (3, 4), (5, 6)], tupleize_cols=False),
    "dates": pd.Index([day.date() for day in DAYS]),
    "days": DAYS,
    "seconds": pd.DatetimeIndex(["2024-01-01", None, "1500-01-01"], dtype="datetime64[s]"),
    "hour told twice": pd.date_range("2024-10-27 00:30", periods=3, freq="h", tz="Europe/London"),
    "utc": DAYS.tz_localize("UTC"),
    "offset": DAYS.tz_localize(datetime.timezone(datetime.timedelta(hours=5, minutes=30))),
    "durations": pd.to_timedelta([1, None, 3], unit="D"),
    "periods": pd.PeriodIndex(["2024-01", None, "2024-03"], freq="M"),
    "intervals": pd.interval_range(0, 3, closed="left"),
    "categorical": pd.CategoricalIndex(["b", None, "a"], ["b", "unused", "a"], ordered=True),
    "bins": pd.CategoricalIndex(pd.cut([1, 5, 9], 2)),
    "multi": pd.MultiIndex.from_arrays([["a", None, "b"], DAYS.tz_localize("Asia/Tokyo")], names=["k", None]),
}


@saved("test_box")
@dataclass(frozen=True)
class Box:
    content: object


class Subclass(cs.scores.knn):
    pass


class PlainOnly(pickle.Unpickler):
    def find_class(self, module, name):
        assert (module, name) == ("confsets", "from_record") or not module.startswith(
            ("confsets", "pandas", "numpy")
        )
        return super().find_class(module, name)


def reopened(value):
    return PlainOnly(io.BytesIO(pickle.dumps(Box(value)))).load().content


@pytest.mark.parametrize("index", INDEXES.values(), ids=INDEXES)
def test_every_kind_of_index_survives_as_index_columns_and_cells(index):
    pd.testing.assert_index_equal(reopened(index), index, exact=True)
    pd.testing.assert_index_equal(reopened(index[:0]), index[:0], exact=True)
    frame = pd.DataFrame(np.eye(3), index, index)
    pd.testing.assert_frame_equal(reopened(frame), frame)
    series = index.to_series()
    pd.testing.assert_series_equal(reopened(series), series)
    pd.testing.assert_frame_equal(reopened(series.to_frame()), series.to_frame())


@pytest.mark.parametrize(
    "step", [pd.offsets.CustomBusinessDay(holidays=["2024-01-02"]), pd.DateOffset(months=1, days=1)]
)
def test_times_survive_a_step_that_has_no_name(step):
    index = pd.date_range("2024-01-01", periods=4, freq=step)
    assert reopened(index).tolist() == index.tolist()


@pytest.mark.parametrize("index", INDEXES.values(), ids=INDEXES)
def test_a_result_keeps_the_callers_index(index):
    result = cs.conjugate_predict_stream(pd.Series([0.0, 1, 2], index), [7, 3, 7], classes=[7, 3], alpha=0.9)
    pd.testing.assert_frame_equal(reopened(result).steps, result.steps)


def test_frames_without_rows_or_columns_or_distinct_names():
    for frame in (pd.DataFrame(), pd.DataFrame(index=[3, 1]), pd.DataFrame([[1, "a"]], columns=["x", "x"])):
        pd.testing.assert_frame_equal(reopened(frame), frame)


def test_plain_values_keep_their_types():
    value = {(1, "a"): [Fraction(1, 3), {2}, frozenset("b"), None, b"\0"], "type": {"type": "array"}}
    assert reopened(value) == value
    assert reopened(np.float32(0.5)) == 0.5


@pytest.mark.parametrize(
    "array",
    [np.arange(12.0).reshape(3, 4).T[::2], np.empty((0, 3), bool), np.array(2, ">i2"), np.array(["é", "ab"])],
)
def test_arrays_come_back_writable(array):
    back = reopened(array)
    np.testing.assert_array_equal(back, array, strict=True)
    assert back.flags.writeable and back.flags.c_contiguous


def test_a_deep_copy_answers_alike_even_with_a_lambda():
    original = cs.prediction_set(np.arange(20), score=lambda points: abs(points - points.mean()))
    twin = copy.deepcopy(original)
    assert twin is not original
    assert twin.pvalues([9.5, 30]).tolist() == [1, 1 / 21]


def test_a_users_subclass_keeps_its_class():
    assert pickle.loads(pickle.dumps(Subclass(3))) == Subclass(3)


def test_an_internal_class_is_never_written():
    with pytest.raises(TypeError, match="Default is not a saved class"):
        pickle.dumps(Box(Default(1)))


def test_a_record_from_a_newer_version_says_so():
    with pytest.raises(ValueError, match=r"from a newer confsets.*Upgrade"):
        cs.from_record(cs.to_record(cs.scores.knn()) | {"version": VERSION + 1})


@pytest.mark.parametrize("version", [1, VERSION])
@pytest.mark.parametrize(
    "content",
    [
        {"type": "unheard_of", "fields": {}},
        {"type": "unheard_of", "parts": []},
        {"type": "knn", "fields": {"k": 3, "unheard_of": 1}},
        {"type": "knn", "fields": {}},
        {"type": "knn", "fields": {"k": "three"}},
        {"type": "array", "parts": [b"1234", "<f8", [2]]},
        {"fields": {"k": 3}},
    ],
)
def test_a_record_that_has_lost_its_shape_is_called_damaged(version, content):
    with pytest.raises(ValueError, match="damaged"):
        cs.from_record(cs.to_record(cs.scores.knn()) | {"version": version, "content": content})


def test_one_changed_bit_in_the_rows_is_noticed():
    saved = bytearray(pickle.dumps(cs.prediction_set([1.5, 2.5, 4.0], score="mean", alpha=0.5)))
    saved[saved.index(np.float64(2.5).tobytes())] ^= 1
    with pytest.raises(ValueError, match="damaged"):
        pickle.loads(saved)


@pytest.mark.parametrize("record", [None, {}, {"format": "other", "version": 1, "content": 1}])
def test_anything_else_is_no_record(record):
    with pytest.raises(ValueError, match="not a confsets record"):
        cs.from_record(record)
