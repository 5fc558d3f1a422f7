"""SCOUT's equations, against values worked by hand and by property."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kitchen import ABSENT, GROUP, KEYS, NINE, SEARCH, answer, watch

from egoscout.time import Span
from egoscout_training import advantages, rewards
from egoscout_training.episode import Episode
from egoscout_training.questions.tasks import Task

shares = st.floats(0, 1)
spans = st.tuples(st.integers(0, 100), st.integers(1, 50)).map(lambda pair: Span(pair[0], sum(pair)))


def played(world, task, texts):
    episode = Episode(world.toolbox(task, "compact"), "compact", 9)
    for text in texts:
        episode.take(text)
    return episode


def test_uncertainty_is_the_mean_and_not_the_sum():
    long_and_sure, short_and_unsure = [-0.5] * 10, [-1.0, -3.0]
    assert advantages.uncertainty(short_and_unsure) == 2
    assert advantages.most_uncertain([long_and_sure, short_and_unsure, [-0.1]]) == 1


@pytest.mark.parametrize(
    ("region", "expected"),
    [
        (Span(0, 20), 10 / 30),
        (Span(10, 30), 1),
        (Span(100, 140), 10 / 40),
        (Span(40, 50), 0),
        (Span(15, 15), 1),
        (Span(31, 31), 0),
        (None, 0),
    ],
)
def test_alignment_by_hand(region, expected):
    assert rewards.alignment(region, [Span(10, 30), Span(100, 110)]) == pytest.approx(expected)


@given(spans, spans)
def test_iou_is_symmetric_and_a_share(first, second):
    assert 0 <= rewards.alignment(first, [second]) == rewards.alignment(second, [first]) <= 1
    assert (rewards.alignment(first, [second]) > 0) == first.overlaps(second)


def test_point_evidence_is_widened():
    assert rewards.alignment(Span(NINE - 10, NINE + 10), rewards.targets(KEYS, 15)) == pytest.approx(20 / 30)


def test_turns_are_normalised_among_the_rollouts_that_have_them():
    found = advantages.turn_advantages([[0.5, 1, None], [0.5, 0, 0.2, None], [0.5, 0, 0.6, 0.9], [0.5, None]])
    # Turn 2 has the rewards 1, 0, 0: mean 1/3, deviation sqrt(2)/3. Turn 3 has 0.2 and 0.6. Turn 4 has one.
    high, low = math.sqrt(2), -math.sqrt(2) / 2
    for own, expected in zip(found, [[0, high, 0], [0, low, -1, 0], [0, low, 1, 0], [0, 0]], strict=True):
        assert own == pytest.approx(expected, abs=1e-3)


@given(st.lists(st.lists(shares, min_size=1, max_size=4), min_size=2, max_size=8))
def test_each_turns_advantages_sum_to_zero(group):
    found = advantages.turn_advantages(group)
    assert all(abs(sum(own[turn] for own in found if turn < len(own))) < 1e-6 for turn in range(4))


@pytest.mark.parametrize(
    ("whole", "turn", "expected"), [(2, 1, 3.5232), (2, -1, 0.4768), (-2, 1, -0.4768), (-2, -1, -3.5232), (0, 1, 0)]
)
def test_scaling_by_hand(whole, turn, expected):
    assert advantages.scaled(whole, turn) == pytest.approx(expected, abs=1e-4)


@given(st.floats(-5, 5), st.floats(-5, 5), st.floats(0, 5))
def test_scaling_keeps_the_sign_and_a_better_turn_never_gets_less(whole, turn, more):
    assert advantages.scaled(whole, turn) * whole >= 0
    assert abs(advantages.scaled(whole, turn)) <= 2 * abs(whole)
    assert advantages.scaled(whole, turn + more) >= advantages.scaled(whole, turn)


def test_rewards_of_real_episodes(world, keys_task):
    episodes = [played(world, keys_task, texts) for texts in GROUP]
    assert [rewards.trajectory_reward(episode, KEYS) for episode in episodes] == [1.2, 1.2, 0.2, 0.2]
    # The search covers 08:00 to 20:00, and a watch 20 of the evidence's 30 seconds.
    assert rewards.turn_rewards(episodes[1], KEYS, 15) == [pytest.approx(30 / 43200), 0, pytest.approx(2 / 3), None]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        ([SEARCH, answer("not found")], 1.2),
        ([answer("not found")], 0),
        ([SEARCH], 0),
        ([SEARCH, "Hm.", answer("not found")], 1),
    ],
)
def test_declining_pays_only_after_looking(world, keys_task, texts, expected):
    episode = played(world, Task(ABSENT, keys_task.library), texts)
    assert rewards.trajectory_reward(episode, ABSENT) == expected
    assert set(rewards.turn_rewards(episode, ABSENT, 15)) == {None}


@pytest.mark.parametrize(
    "text",
    [
        watch(1)[:-7],
        watch(1) + "more",
        watch(1) + answer("#1"),
        watch(1).replace("video_seg", "zoom"),
        "<answer>#1</answer>",
    ],
)
def test_format_is_strict(text):
    assert rewards.is_well_formed(watch(1)) and not rewards.is_well_formed(text)
