import pytest

from tests.helpers import small_config
from tests.systems import spec_of
from tfnmt.corpus import Outline
from tfnmt.runs.folder import Record
from tfnmt.training.data.tasks import tasks_of
from tfnmt.training.synthetic.pivoting import pivoted_tasks


def pivoted(pairs, settings=None):
    """The directions that the first pair's text trains, for each third language."""
    config = small_config(settings)
    corpora = [Outline("", list(pair), [pair, pair[::-1]]) for pair in pairs]
    system = spec_of(config, sorted({code for pair in pairs for code in pair}), rows=1)
    tasks = [task for corpus in corpora for task in tasks_of(corpus, config, system.learns)]
    record = Record(
        config=config,
        given={},
        text_digest="",
        system=system,
        trained=[direction for task in tasks for direction in task.directions],
    )
    return {
        (one.task.languages[one.pivot], one.task.languages[2]): {
            "-".join(d) for d in one.task.directions
        }
        for one in pivoted_tasks(tasks[0], record)
    }


@pytest.mark.parametrize(
    ("settings", "others"),
    [
        ({}, {"fr-de", "de-fr"}),
        ({"objective.forward_translation": False}, {"fr-de", "en-en"}),
        ({"train.freeze": ["decoder-fr", "encoder-de"]}, {"fr-de"}),
    ],
)
def test_synthetic_pairs_take_the_place_of_denoising(settings, others):
    found = pivoted([("en", "de"), ("en", "fr")], settings)
    assert found == {("en", "fr"): {"en-de", "de-en", *others}}


def test_only_untrained_pairs_with_a_pivot_get_synthetic_text():
    star = [("en", "de"), ("en", "fr"), ("en", "cs"), ("de", "nl"), ("it", "ro")]
    assert set(pivoted(star)) == {("en", "fr"), ("en", "cs"), ("de", "nl")}
    assert not pivoted([("en", "de"), ("en", "fr"), ("de", "fr")])
    for off in ({"objective.back_translation": False}, {"objective.reconstruction": "copying"}):
        assert not pivoted(star, off)
