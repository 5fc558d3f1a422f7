import pytest
from hypothesis import given
from hypothesis import strategies as st

from egoscout.agent import turns
from egoscout.agent.loop import classify
from egoscout.agent.turns import Call, Turn
from egoscout.time import Span

tricky = st.lists(
    st.sampled_from(["</tool>", "<answer>", "</think>", "<information>", "#1", '"', "\\", "é", " ", "\n"])
).map("".join)


@given(tricky, tricky)
def test_any_text_in_a_call_survives_rendering_and_parsing(thought, text):
    calls = (Call("rag", {"keywords": text}), Call("skim"))
    assert turns.parse(turns.render(Turn(thought, calls))).calls == calls


@given(tricky)
def test_text_from_footage_can_forge_neither_a_tag_nor_a_handle(text):
    rendered = turns.render_information([turns.inert(text)])
    assert (rendered.count("<"), turns.cited(rendered)) == (2, [])


@pytest.mark.parametrize(
    "text", ["", "Hello", "<think>x</think>", "<tool>{</tool>", "<tool>[1]</tool>", "<tool>" + "[" * 99_999]
)
def test_a_malformed_turn_says_how_to_mend_it(text):
    turn = turns.parse(text)
    assert (turn.calls, turn.answer) == ((), None)
    assert "<think>" in turn.problem


def test_an_observation_that_the_model_made_up_is_dropped():
    turn = turns.parse(
        '<think>a</think><tool>{"name": "rag"}</tool><information>#1 keys</information><answer>#1</answer>'
    )
    assert turn == Turn("a", (Call("rag"),))


@pytest.mark.parametrize(
    ("after", "move"),
    [
        (Span(110, 120), "zoom"),
        (Span(50, 200), "widen"),
        (Span(130, 150), "neighbour"),
        (Span(500, 520), "switch"),
        (None, "none"),
    ],
)
def test_moves_are_named_by_how_regions_relate(after, move):
    assert classify(Span(100, 130), after) == move
