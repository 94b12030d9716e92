import numpy as np
import pytest
import tensorflow as tf

from tests.systems import sentences_of
from tfnmt.decoding.limits import has_loop
from tfnmt.training.data.synthesis import translate_rows


@pytest.mark.parametrize(
    ("digits", "expected"),
    [
        ("", False),
        ("55", False),
        ("555", False),
        ("5555", True),
        ("1234567812345678", True),
        ("12345671234567", False),
        ("4556655", False),
        ("456565", False),
        ("45656567", True),
        ("9456745674567", True),
        ("945674567456", False),
    ],
)
def test_the_shorter_a_run_the_more_often_it_must_come_to_be_a_loop(digits, expected):
    assert has_loop(digits) is expected


def test_translations_that_loop_are_left_out_unless_all_do():
    source = sentences_of([4, 5, 6, 7, 7, 7, 7, 8, 9, 9, 9, 9], [3, 4, 1, 4])

    def copied(*rows):
        made = translate_rows(lambda ids, _: tf.constant(ids), source, np.array(rows), end=0)
        return [array.tolist() for array in made]

    assert copied(0, 1, 2, 3) == [[0, 2], [4, 5, 6, 8], [3, 1]]
    assert copied(1, 3) == [[1, 3], [7, 7, 7, 7, 9, 9, 9, 9], [4, 4]]
