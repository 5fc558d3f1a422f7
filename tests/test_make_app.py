"""The page's app can be built with or without a seeker."""

from contextlib import closing, nullcontext

import pytest
from starlette.testclient import TestClient

from egoscout.web.address import Address
from egoscout.web.app import make_app
from egoscout.web.questions import Questions

ADDRESS = Address("127.0.0.1", 8765, "the-key")


@pytest.mark.parametrize("by_name", [False, True])
def test_the_address_may_come_third(memory, monkeypatch, by_name):
    monkeypatch.setattr("egoscout.web.seeker.Seeker._run", lambda _: None)
    with closing(Questions(opener := lambda: nullcontext(memory))) as questions:
        app = make_app(opener, questions, address=ADDRESS) if by_name else make_app(opener, questions, ADDRESS)
        described = TestClient(app, base_url="http://127.0.0.1:8765").get("/api/openapi.json?key=the-key")
    assert "/api/things" in described.json()["paths"]
