"""The endpoint client against the replies of Ollama, llama-server, vLLM and OpenAI."""

import json
import math
import time
from contextlib import contextmanager
from email.utils import formatdate

import numpy as np
import pytest
from loopback import serving

from egoscout.config import ModelSettings
from egoscout.errors import ContextFullError, ModelError
from egoscout.models import chat_api
from egoscout.models.endpoint import PICK_ODDS, REASONING_TOKENS, Endpoint
from egoscout.models.interfaces import Message

PICTURE = np.zeros((8, 8, 3), np.uint8)
HELLO = [Message("user", "Hi")]


def said(content, finish="stop", *, usage=None, tokens=None, server="", **fields):
    choice = {"message": {"content": content, **fields}, "finish_reason": finish, "logprobs": {"content": tokens}}
    return 200, {}, json.dumps({"choices": [choice], "usage": usage, "system_fingerprint": server}).encode()


def refused(message, status=400, headers=None, **fields):
    return status, headers or {}, json.dumps({"error": {"message": message, **fields}}).encode()


def token(text, chances):
    return {"token": text, "top_logprobs": [{"token": key, "logprob": math.log(p)} for key, p in chances.items()]}


@contextmanager
def answering(*replies, context=None, temperature=0, **settings):
    """Yields an endpoint and its requests. The last reply repeats. A reply may be a function of the request."""
    sent = []

    def respond(request, body):
        if request.path == "/api/ps":
            running = {"models": [{"name": "model:latest", "context_length": context}]}
            return (200, {}, json.dumps(running).encode()) if context else (404, {}, b"Not found")
        sent.append(json.loads(body))
        reply = replies[min(len(sent), len(replies)) - 1]
        return reply(sent[-1]) if callable(reply) else reply

    with serving(respond) as url:
        yield Endpoint(f"{url}#model", ModelSettings(**settings), temperature=temperature), sent


@pytest.fixture(autouse=True)
def no_certificates(monkeypatch):
    """Loading them takes longer than all else in a test."""
    transport = chat_api.httpx.HTTPTransport
    monkeypatch.setattr(chat_api.httpx, "HTTPTransport", lambda: transport(verify=False))


def test_a_picture_the_key_and_the_named_model_reach_the_server():
    received = []

    def respond(request, body):
        received.append((request.path, request.headers["Authorization"], json.loads(body)))
        return 200, {}, json.dumps({"choices": [{"message": {"content": "2"}}]}).encode()

    with serving(respond) as url:
        endpoint = Endpoint(f"{url}#big:7b", ModelSettings(api_key="secret"))
        weights = endpoint.weigh([PICTURE], "Which?", ["Red", "Blue", "Green"])
    ((path, key, body),) = received
    assert (path, key, body["model"], np.argmax(weights)) == ("/v1/chat/completions", "Bearer secret", "big:7b", 1)
    assert body["messages"][0]["content"][0]["image_url"]["url"].startswith("data:image/jpeg;base64,")
    assert (body["reasoning_effort"], body["chat_template_kwargs"]) == ("none", {"enable_thinking": False})


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ((401, {}, b""), "api_key"),
        ((403, {}, b""), "api_key"),
        ((500, {}, b"out of\nmemory"), "out of memory"),
        ((200, {}, b"<html>"), "JSON"),
        ((200, {}, b"{}"), "OpenAI-compatible"),
        ((200, {}, b"[]"), "OpenAI-compatible"),
        (said(7), "OpenAI-compatible"),
        (said(None), "said nothing"),
        (said(" \n"), "said nothing"),
        (refused("At most 0 image(s) may be provided in one prompt."), "At most 0"),
        (refused("You exceeded your current quota", 429, code="insufficient_quota"), "quota"),
    ],
)
def test_a_servers_failure_is_one_line(reply, message):
    with answering(reply) as (endpoint, sent), pytest.raises(ModelError, match=message) as raised:
        endpoint.generate(HELLO, 5)
    assert (raised.type, len(sent), "\n" in str(raised.value)) == (ModelError, 1, False)


def reasoning_model(body):
    if "chat_template_kwargs" in body:
        return refused("Unknown parameter: 'chat_template_kwargs'.")
    if "max_tokens" in body:
        return refused("Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
    if "temperature" in body:
        return refused("Unsupported value: 'temperature' does not support 0 with this model.")
    if body["reasoning_effort"] == "none":
        return refused("'reasoning_effort' does not support 'none'. Supported values are: 'minimal', 'low', 'high'.")
    if "logprobs" in body:
        return refused("You are not allowed to request logprobs from this model", 403)
    if body["max_completion_tokens"] < 100:
        return refused("Could not finish the message because max_tokens or model output limit was reached.")
    return said("No")


def plain_model(body):
    if unknown := sorted({"chat_template_kwargs", "reasoning_effort"} & set(body)):
        return refused(f"Unrecognized request arguments supplied: {', '.join(unknown)}")
    if body["top_logprobs"] > 5:
        return refused("Invalid value for 'top_logprobs': must be less than or equal to 5.")
    return said("No")


def older_ollama(body):
    if body.get("reasoning_effort") == "none":
        return refused('invalid think value: "none" (must be "high", "medium", "low", true, or false)')
    return refused('"model" does not support thinking') if "reasoning_effort" in body else said("No")


PLAIN = {"max_tokens": 16, "temperature": 0, "logprobs": True}


@pytest.mark.parametrize(
    ("server", "options"),
    [
        (reasoning_model, {"max_completion_tokens": 16 + REASONING_TOKENS, "reasoning_effort": "minimal"}),
        (plain_model, PLAIN | {"top_logprobs": 5}),
        (older_ollama, PLAIN | {"top_logprobs": 20, "chat_template_kwargs": {"enable_thinking": False}}),
    ],
)
def test_what_a_server_refuses_is_learnt_once(server, options):
    with answering(server) as (endpoint, sent):
        endpoint.weigh([], "Is it?", ["Yes", "No"])
        sent.clear()
        assert endpoint.weigh([], "Is it?", ["Yes", "No"]) == [0, math.log(PICK_ODDS)]
    assert [{key: body[key] for key in body.keys() - {"model", "messages"}} for body in sent] == [options]


def test_an_error_that_only_quotes_the_request_changes_nothing():
    def server(body):
        return said("Hello") if body["max_tokens"] else refused(f"Bad request: {sorted(body)}")

    with answering(server) as (endpoint, sent):
        with pytest.raises(ModelError, match="Bad request"):
            endpoint.generate(HELLO, 0)
        endpoint.generate(HELLO, 5)
    assert sent[-1].keys() == sent[0].keys()


@pytest.mark.parametrize(
    "cut",
    [
        said("", "length", reasoning="Let me"),
        said(None, "length", reasoning_content="Let me"),
        said("", "length"),
        said("<think>Let me", "length"),
        said("A", "length", reasoning="Let me see."),
        said("A", "length", usage={"completion_tokens_details": {"reasoning_tokens": 3}}),
    ],
)
def test_a_model_that_must_reason_is_given_room(cut):
    with answering(cut, said("A red cup on a table.", reasoning="Let me see.")) as (endpoint, sent):
        assert [endpoint.look([PICTURE], "What?", 4) for _ in range(2)] == ["A red cup on"] * 2
    assert [body["max_tokens"] for body in sent] == [4, 4 + REASONING_TOKENS, 4 + REASONING_TOKENS]


def test_the_room_for_reasoning_shrinks_to_the_context():
    too_large = refused("'max_tokens' or 'max_completion_tokens' is too large. This model's maximum context length is")
    with answering(said("", "length"), too_large, said("A cup.")) as (endpoint, sent):
        assert endpoint.look([], "What?", 4) == "A cup."
    assert not {"max_tokens", "max_completion_tokens"} & sent[-1].keys()


def test_reasoning_is_never_a_reply():
    with answering(said("", "length", reasoning="Let me")) as (endpoint, sent):
        with pytest.raises(ModelError, match="only reasoned"):
            endpoint.generate(HELLO, 5)
        assert len(sent) == 2
    with answering(said("<think>Well.</think>")) as (endpoint, _), pytest.raises(ModelError, match="said nothing"):
        endpoint.look([], "What?", 5)


def test_a_sampled_reply_that_is_empty_is_drawn_again():
    with answering(said(""), said("Hello"), temperature=0.8) as (endpoint, _):
        assert endpoint.generate(HELLO, 5) == "Hello"


@pytest.mark.parametrize(
    ("reply", "turn"),
    [
        (said("<think>Well.</think>A cup."), "<think>Well.</think>A cup."),
        (said("Well.</think>\n\nA cup."), "Well.</think>\n\nA cup."),
        (said("A cup.", reasoning_content="Well.\n"), "<think>Well.</think>A cup."),
        (said("<think>Well.</think>A cup.", reasoning="At length."), "<think>Well.</think>A cup."),
        (said([{"type": "text", "text": "A cup."}]), "A cup."),
        (said("A cup.", "length"), "A cup."),
    ],
)
def test_a_turn_keeps_its_thought_and_a_look_does_not(reply, turn):
    with answering(reply) as (endpoint, sent):
        assert (endpoint.generate(HELLO, 9), endpoint.look([], "What?", 9), len(sent)) == (turn, "A cup.", 2)


@pytest.mark.parametrize(
    "reply",
    [
        refused("request (3010 tokens) exceeds the available context size (2048 tokens), try increasing it"),
        refused("Context size has been exceeded.", 500),
        refused("input (900 tokens) is too large to process. increase the physical batch size", 500),
        said("A", "length", usage={"prompt_tokens": 2045, "completion_tokens": 3}),
        refused("prompt too long; exceeded max context length by 12 tokens"),
        refused("this model only supports one image while more than one image requested", 500),
        refused("The decoder prompt (length 2136) is longer than the maximum model length of 2048."),
        refused("At most 1 image(s) may be provided in one prompt."),
        refused("image item with length 6132, which exceeds the pre-allocated encoder cache size 6084"),
        refused("Please reduce the length of the messages.", code="context_length_exceeded"),
        refused("Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 40000.", 429),
        refused("Too many images in request."),
        (413, {}, b"<html>"),
    ],
)
def test_each_servers_overflow_is_told_apart(reply):
    with answering(reply) as (endpoint, sent), pytest.raises(ContextFullError):
        endpoint.look([PICTURE], "What?", 5)
    assert len(sent) == 1


def ollama(context, picture_tokens=0):
    """Each part is a message. The oldest are dropped until the rest fit, and a last one that is too long is cut."""

    def respond(body):
        system, rest = 10, []
        for message in body["messages"]:
            content = message["content"]
            parts = content if isinstance(content, list) else [{"text": content}]
            sizes = [len(part["text"]) // 4 if "text" in part else picture_tokens for part in parts]
            system, rest = (system + sum(sizes), rest) if message["role"] == "system" else (system, rest + sizes)
        while len(rest) > 1 and system + sum(rest) > context:
            del rest[0]
        usage = {"prompt_tokens": min(system + sum(rest), context), "completion_tokens": 2}
        return said("A cup.", usage=usage, server="fp_ollama")

    return respond


@pytest.mark.parametrize("told", [4096, None])
@pytest.mark.parametrize(("picture_tokens", "fitting"), [(1024, 3), (576, 7)])
def test_pictures_that_ollama_drops_are_noticed(told, picture_tokens, fitting):
    with answering(ollama(4096, picture_tokens), context=told) as (endpoint, sent):
        assert endpoint.look([PICTURE] * fitting, "What?", 5) == "A cup."
        sent.clear()
        with pytest.raises(ContextFullError, match="OLLAMA_CONTEXT_LENGTH"):
            endpoint.look([PICTURE] * (fitting + 1), "What?", 5)
    assert len(sent) == 1


@pytest.mark.parametrize(("told", "too_many"), [(4096, 8), (None, 14)])
def test_messages_that_ollama_drops_or_cuts_are_noticed(told, too_many):
    opening = [Message("system", "word " * 400), Message("user", "Where are my keys?")]
    exchange = [Message("assistant", "word " * 60), Message("user", "word " * 300)]
    with answering(ollama(4096), context=told) as (endpoint, _):
        assert endpoint.generate(opening + exchange * 6, 700) == "A cup."
        for messages in (opening + exchange * too_many, [Message("user", "word " * 6000)]):
            with pytest.raises(ContextFullError):
                endpoint.generate(messages, 700)


@pytest.mark.parametrize(
    ("replies", "reply", "chances"),
    [
        (["Yes", "No"], said("No", tokens=[token("No", {"No": 0.5, " no": 0.1, "Yes": 0.3})]), [0.3, 0.6]),
        (["Yes", "No"], said("The", tokens=[token("The", {"The": 0.5, "No": 0.2, "Yes": 0.1})]), [0.1, 0.2]),
        (["Yes", "No"], said("Yes", tokens=[token("Yes", {"Yes": 0.99})]), [0.99, 0.01]),
        (["Green", "Red"], said("Red", tokens=[token("Red", {"Red": 0.7, "Gre": 0.2})]), [0.2, 0.7]),
        (["a cup", "a hat"], said("2", tokens=[token("2", {"2": 0.7, "1": 0.2})]), [0.2, 0.7]),
        (
            ["A", "B", "C"],
            said("**B**", tokens=[token("**", {"**": 0.6, "A": 0.4}), token("B", {"B": 0.7, "A": 0.2, "It": 0.01})]),
            [0.2, 0.7, 0.01],
        ),
        (["A", "B"], said("It is a B."), [1, PICK_ODDS]),
        (["Yes", "No"], said("Yes, with no doubt."), [PICK_ODDS, 1]),
        (["Yes", "No"], said("No", reasoning="No?", tokens=[token("No", {"No": 0.5, "Yes": 0.4})]), [1, PICK_ODDS]),
        (["a cup", "a hat"], said("A hat."), [1, PICK_ODDS]),
        (["Yes", "No"], said("Perhaps", tokens=[token("Perhaps", {"Perhaps": 0.9})]), [1, 1]),
    ],
)
def test_replies_are_weighed_by_their_likelihoods_or_else_by_the_pick(replies, reply, chances):
    with answering(reply) as (endpoint, _):
        assert np.exp(endpoint.weigh([PICTURE], "Which?", replies)) == pytest.approx(chances)


def test_a_busy_server_is_waited_for(monkeypatch):
    waits = []
    monkeypatch.setattr(chat_api.time, "sleep", waits.append)
    dates = ("3", formatdate(time.time() + 60, usegmt=True), "soon")
    limited = [refused("Rate limit reached", 429, {"Retry-After": value}) for value in dates]
    with answering(refused("Loading model", 503), *limited, said("Hello")) as (endpoint, _):
        assert endpoint.generate(HELLO, 5) == "Hello"
    assert waits == [0.25, 3, pytest.approx(55, abs=5), 2]


@pytest.mark.parametrize("headers", [{}, {"Retry-After": 3600}])
def test_waiting_ends_within_the_time_out(headers):
    with (
        answering(refused("Loading model", 503, headers), timeout_seconds=0.7) as (endpoint, sent),
        pytest.raises(ModelError, match="timeout_seconds"),
    ):
        endpoint.generate(HELLO, 5)
    assert len(sent) <= 2
