import json

import numpy as np
import pytest
from loopback import serving

from egoscout.config import ModelSettings
from egoscout.errors import ModelError
from egoscout.models.endpoint import Endpoint
from egoscout.models.interfaces import Message


def test_a_picture_the_key_and_the_named_model_reach_the_server():
    received = []

    def respond(request, body):
        received.append((request.path, request.headers["Authorization"], json.loads(body)))
        return 200, {}, json.dumps({"choices": [{"message": {"content": "2"}}]}).encode()

    with serving(respond) as url:
        endpoint = Endpoint(f"{url}#big:7b", ModelSettings(api_key="secret"))
        weights = endpoint.weigh([np.zeros((8, 8, 3), np.uint8)], "Which?", ["Red", "Blue", "Green"])
    ((path, key, body),) = received
    assert (path, key, body["model"], np.argmax(weights)) == ("/v1/chat/completions", "Bearer secret", "big:7b", 1)
    assert body["messages"][0]["content"][0]["image_url"]["url"].startswith("data:image/jpeg;base64,")


@pytest.mark.parametrize(
    ("status", "content", "said"),
    [
        (401, b"", "api_key"),
        (500, b"out of\nmemory", "out of memory"),
        (200, b"<html>", "JSON"),
        (200, b"{}", "OpenAI-compatible"),
    ],
)
def test_a_servers_failure_is_one_line(status, content, said):
    with serving(lambda *_: (status, {}, content)) as url, pytest.raises(ModelError, match=said):
        Endpoint(f"{url}#model", ModelSettings()).generate([Message("user", "Hi")], 5)
