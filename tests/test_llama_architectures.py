"""llama.cpp's back ends on Qwen3-VL, whose pictures take more cells than positions, and on a hybrid model."""

import llama_cpp
import numpy as np
import pytest
from llama_cpp import mtmd_cpp as mtmd
from tiny_qwen import CHATML, write_lfm2, write_qwen3_vl

from egoscout.config import ModelSettings
from egoscout.errors import ContextFullError
from egoscout.models import llama, llama_vision
from egoscout.models.interfaces import Message
from egoscout.models.llama import LlamaEngine, LlamaGenerator
from egoscout.models.llama_vision import LlamaLooker

SETTINGS = ModelSettings(gpu_layers=0, threads=1)
REPLIES = ["Yes", "No", "Perhaps so", "A"]
# ChatML around one message, and the markers around one picture.
TEMPLATE_TOKENS, MARKER_TOKENS = 19, 2


def picture(width, height, seed=0):
    blocks = np.random.default_rng(seed).integers(0, 256, (height // 32, width // 32, 3), np.uint8)
    return blocks.repeat(32, 0).repeat(32, 1)


FIRST, SECOND = [picture(384, 128), picture(128, 256, 1)], [picture(384, 128, 2), picture(128, 256, 1)]


@pytest.fixture(scope="module")
def qwen(tmp_path_factory):
    return write_qwen3_vl(tmp_path_factory.mktemp("qwen"))


@pytest.fixture(scope="module")
def hybrid(tmp_path_factory):
    return write_lfm2(tmp_path_factory.mktemp("hybrid"))


@pytest.fixture(params=["qwen", "hybrid"])
def model(request):
    return request.getfixturevalue(request.param)


def calls_of(monkeypatch, module, name):
    """Gives a list that gains an entry at each call."""
    real, calls = getattr(module, name), []
    monkeypatch.setattr(module, name, lambda *given: calls.append(given) or real(*given))
    return calls


@pytest.fixture
def chunks_read(monkeypatch):
    return calls_of(monkeypatch, mtmd, "mtmd_helper_eval_chunk_single")


def weighed_afresh(model, pictures, prompt):
    """Each reply by a model that has never had to take anything back."""
    looker, weights = LlamaLooker(model, SETTINGS, 512), []
    for reply in REPLIES:
        weights += looker.weigh(pictures, prompt, [reply])
        looker.forget()
    return pytest.approx(weights, abs=0.02)


def test_strips_and_a_large_picture_take_a_long_prompt_and_reply(qwen):
    looker, prompt = LlamaLooker(qwen, SETTINGS, 4096), "Where are the keys? " * 60
    pictures = [picture(1152, 384), picture(1152, 384, 1), picture(896, 896, 2)]
    assert len(reply := looker.look(pictures, prompt, 160)) == 160
    scores, position = looker.read_prompt(pictures, "Who?")
    # A picture takes as many positions as its longer side has tokens.
    assert position == 36 + 36 + 28 + 3 * MARKER_TOKENS + TEMPLATE_TOKENS + len("Who?")
    looker.look(FIRST, "What?", 4)
    assert looker.look(pictures, prompt, 160) == reply
    assert scores == pytest.approx(LlamaLooker(qwen, SETTINGS, 4096).read_prompt(pictures, "Who?")[0], abs=0.01)


def test_later_prompts_and_earlier_pictures_score_as_in_a_fresh_model(model, chunks_read):
    asked = [(FIRST, "Is it red?"), (FIRST, "Is the door open?"), (SECOND, "Is it red?"), ([], "Is it red?")]
    expected = [weighed_afresh(model, *each) for each in asked]
    looker = LlamaLooker(model, SETTINGS, 512)
    for is_first_round in (True, False):
        chunks_read.clear()
        for each, weights in zip(asked, expected, strict=True):
            assert looker.weigh(*each, REPLIES) == weights
            looker.look(*each, 6)
        assert bool(chunks_read) == is_first_round


def test_pictures_and_their_order_change_the_scores(model):
    looker = LlamaLooker(model, SETTINGS, 512)
    scores = looker.read_prompt(FIRST, "What?")[0]
    for others in (SECOND, FIRST[::-1], FIRST[:1], []):
        assert np.abs(looker.read_prompt(others, "What?")[0] - scores).max() > 0.2


@pytest.mark.parametrize("overflow", ["pictures", "one picture", "prompt", "reply", "weighed reply", "text alone"])
@pytest.mark.parametrize("shown", [FIRST, SECOND], ids=["shown", "remembered"])
def test_what_overflows_the_cache_is_refused_unread_and_harms_nothing(qwen, chunks_read, overflow, shown):
    looker = LlamaLooker(qwen, SETTINGS, 256)
    expected = looker.weigh(FIRST, "Is it?", REPLIES)
    looker.look(shown, "What?", 2)
    chunks_read.clear()
    # But for the last, each would fit if positions were counted.
    attempts = {
        "pictures": lambda: looker.look(FIRST * 3, "What?", 2),
        "one picture": lambda: looker.look([picture(512, 512)], "What?", 2),
        "prompt": lambda: looker.read_prompt(FIRST, "a" * 170),
        "reply": lambda: looker.look(FIRST, "What?", 170),
        "weighed reply": lambda: looker.weigh(FIRST, "What?", ["No", "a" * 170]),
        "text alone": lambda: looker.look([], "a" * 256, 2),
    }
    with pytest.raises(ContextFullError):
        attempts[overflow]()
    assert looker.weigh(FIRST, "Is it?", REPLIES) == pytest.approx(expected, abs=0.01)
    assert not chunks_read


def test_the_cache_can_be_filled_to_its_last_cell(qwen):
    looker, room = LlamaLooker(qwen, SETTINGS, 256), 256 - (48 + 32 + 2 * MARKER_TOKENS + TEMPLATE_TOKENS)
    position = looker.read_prompt(FIRST, "a" * room)[1]
    with pytest.raises(ContextFullError):
        looker._engine.read([0], position)
    with pytest.raises(ContextFullError):
        looker.read_prompt(FIRST, "a" * (room + 1))


def test_pictures_too_large_to_remember_are_not_copied_and_drive_out_no_others(model, monkeypatch, chunks_read):
    monkeypatch.setattr(llama_vision, "REMEMBERED_BYTES", 20_000)
    looker, large = LlamaLooker(model, SETTINGS, 512), [picture(640, 640)]
    expected = weighed_afresh(model, large, "Is it?")
    looker.look(FIRST, "What?", 2)
    copies = calls_of(monkeypatch, llama_cpp, "llama_state_seq_get_data_ext")
    looker.look(large, "What?", 2)
    chunks_read.clear()
    assert looker.weigh(large, "Is it?", REPLIES) == expected
    looker.look(FIRST, "What?", 2)
    assert not chunks_read
    assert looker.weigh(large, "Is it?", REPLIES) == expected
    assert all(size < 20_000 for _, _, size, *_ in copies)


def test_a_hybrid_goes_back_to_any_position(hybrid):
    engine, fresh = (LlamaEngine(hybrid, SETTINGS, 512) for _ in range(2))
    assert llama_cpp.llama_model_is_hybrid(engine.llama.model)
    random, text = np.random.default_rng(0), []
    for back in [0] * 7 + random.integers(0, 30, 30).tolist() + [512, 3]:
        del text[max(len(text) - back, 0) :]
        added = random.integers(0, 256, random.choice([1, 2, 40])).tolist()
        scores = engine.read(added, len(text))
        text += added
        assert scores == pytest.approx(fresh.read(text, 0), abs=0.02)
        assert len(engine._checkpoints) <= llama.CHECKPOINTS


def test_a_hybrid_policy_reads_a_conversation_once_and_can_change_course(hybrid, monkeypatch):
    system = Message("system", "Find it. " * 20)
    opening = [system, Message("user", "Keys?")]
    longer = [*opening, Message("assistant", "I search."), Message("user", "None.")]
    talks = [opening, longer, longer, [system, Message("user", "Hat?")], [Message("user", "Hello.")]]
    expected = [LlamaGenerator(hybrid, SETTINGS).generate(talk, 8) for talk in talks]
    generator, decode, read = LlamaGenerator(hybrid, SETTINGS), llama_cpp.llama_decode, []
    monkeypatch.setattr(llama_cpp, "llama_decode", lambda at, batch: read.append(batch.n_tokens) or decode(at, batch))
    assert [generator.generate(talk, 8) for talk in talks[:3]] == expected[:3]
    assert sum(read) < 2 * len(system.content)
    assert [generator.generate(talk, 8) for talk in talks[3:]] == expected[3:]


def test_a_cleared_hybrid_keeps_nothing_of_what_it_read(hybrid):
    generator = LlamaGenerator(hybrid, SETTINGS)
    reply, engine = generator.generate(talk := [Message("user", "Keys?")], 8), generator.engine
    engine.clear()
    assert not (engine.kept or engine._text or engine._checkpoints) and engine.snapshot_bytes() < 200
    assert generator.generate(talk, 8) == reply


def test_a_model_that_would_think_is_told_not_to(tmp_path):
    skipped = "<think>\n\n</think>\n\n"
    thinking = "{% if enable_thinking is false %}{{ '" + skipped + "' }}{% else %}{{ '<think>\n' }}{% endif %}"
    path, talk = write_qwen3_vl(tmp_path, CHATML + thinking), [Message("user", "Keys?")]
    engine = LlamaEngine(path, SETTINGS, 256)
    assert engine.llama.detokenize(engine.chat_tokens(talk)).decode().endswith("assistant\n" + skipped)
    assert LlamaLooker(path, SETTINGS, 256).read_prompt([], "")[1] == TEMPLATE_TOKENS + len(skipped)
    engine.style = "compact"  # A trained policy writes its own thoughts, after the prompt that it was trained on.
    assert engine.llama.detokenize(engine.chat_tokens(talk)).decode().endswith("assistant\n")
