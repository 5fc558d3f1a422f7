"""`scout mcp`, through the SDK's own client."""

import base64
import json
import os
import re
from dataclasses import replace

import anyio
from answers import give_fixed_answers
from mcp import Client, StdioServerParameters
from scripted import thing_in, write_timeline, write_video
from served import SCRIPTED_SCOUT, environment

from egoscout import Answer, Step
from egoscout.mcp.tools import make_server
from egoscout.media.pictures import from_thumbnail


def thing_shown(result):
    (image,) = result.content
    return image.mime_type, thing_in(from_thumbnail(base64.b64decode(image.data)))


def test_the_four_tools_work_over_stdio_and_change_nothing(memory, day):
    write_timeline(day / "diary.jsonl", [("2024-03-04 12:00", "Lunch is ready.", "Maria")])
    memory.index(day, quick=True)
    before, progress = list(memory.library._db.conn.iterdump()), []
    command, *arguments = [*SCRIPTED_SCOUT, "mcp"]

    async def note(done, total, message):
        progress.append(message)

    async def use():
        started = StdioServerParameters(command=command, args=arguments, env=environment(memory.library.folder))
        async with Client(started) as client:
            tools = (await client.list_tools()).tools
            assert {tool.name: tool.annotations.read_only_hint for tool in tools} == dict.fromkeys(
                ("search", "ask", "day_summary", "transcript", "frame"), True
            )
            found = await client.call_tool("search", {"text": "frog", "since": "2024-03-04 17:00", "limit": 1})
            (moment,) = found.structured_content["moments"]
            shown = await client.call_tool("frame", {name: moment[name] for name in ("recording_id", "offset")})
            assert (moment["file"], thing_shown(shown)) == ("VID_20240304_180000.mp4", ("image/jpeg", "frog"))
            assert thing_shown(await client.call_tool("frame", {"at": "4 March 2024 8:00:25 am"}))[1] == "apple"

            asked = {"question": "Where are my keys?", "choices": ["In the pond", "In the bowl"]}
            answer = (await client.call_tool("ask", asked, progress_callback=note)).structured_content
            assert (answer["found"], answer["choice"], answer["evidence"][0]["start"][:16]) == (
                True,
                "B",
                "2024-03-04T08:00",
            )
            early = await client.call_tool("ask", {"question": "Where is the frog?", "at": "2024-03-04 12:00"})
            assert not early.structured_content["found"]

            summary = (await client.call_tool("day_summary", {"day": "2024-03-04"})).structured_content
            assert [period["summary"] for period in summary["periods"]] == ["", 'Maria: "Lunch is ready."', ""]
            assert (await client.call_tool("day_summary")).structured_content["nearest_recorded_days"] == ["2024-03-04"]

            read = (
                await client.call_tool("transcript", {"since": "2024-03-04", "speaker": "maria"})
            ).structured_content
            assert [(line["speaker"], line["text"]) for line in read["lines"]] == [("Maria", "Lunch is ready.")]

    anyio.run(use)
    assert progress[0] == "I search the index."
    assert (list(memory.library._db.conn.iterdump()), memory.answers()) == (before, [])


def test_ask_gives_its_outcome_and_warns_against_answering_from_moments(memory, day, monkeypatch):
    give_fixed_answers(memory, day, monkeypatch)

    async def use():
        async with Client(make_server(memory.reopened)) as client:
            (tool,) = (each for each in (await client.list_tools()).tools if each.name == "ask")
            for outcome in ("shown", "not_found"):
                assert "Do not state an answer" in tool.description.partition(f"- {outcome}:")[2].partition("- ")[0]
            for question, *expected in (
                ("When is the dentist?", "answered", "Friday", True, 0.9, 2, 0),
                ("What colour are my keys?", "shown", "", True, 0, 3, 0),
                ("Where is the violin?", "not_found", "", False, 0, 0, 2),
            ):
                result = (await client.call_tool("ask", {"question": question})).structured_content
                fields = [result[name] for name in ("outcome", "reply", "found", "confidence")]
                assert [*fields, len(result["evidence"]), len(result["candidates"])] == expected
                assert result["text"] and result["choice"] is None

    anyio.run(use)


def test_a_bad_call_is_an_error_that_says_how_to_mend_it(memory, day):
    async def refusal(name, **arguments):
        async with Client(make_server(memory.reopened)) as client:
            result = await client.call_tool(name, arguments)
        assert result.is_error
        return result.content[0].text

    async def use():
        assert "scout index" in await refusal("search", text="keys")
        memory.index(day, quick=True)
        memory.forget("2024-03-04 08:01:00", "2024-03-04 08:01:10")
        assert "No picture" in await refusal("frame", at="2024-03-04 08:01:05")
        assert "No picture" in await refusal("frame", recording_id=memory.recordings()[0].id, offset=65)
        assert "no such recording" in await refusal("frame", recording_id=99, offset=0)
        assert "Give either" in await refusal("frame")
        assert "Write it like" in await refusal("day_summary", day="some day")
        assert "2,000 characters" in await refusal("ask", question="keys " * 500)
        assert "limit" in await refusal("search", text="keys", limit=1000)

    anyio.run(use)


def test_no_control_or_direction_character_reaches_the_client(memory, tmp_path, monkeypatch):
    odd, progress = "a\x9b\u202e\x1bz", []
    memory.index(write_timeline(tmp_path / f"{odd}.jsonl", [("2024-03-04 12:00", f"Lunch {odd} is ready.", odd)]))

    def ask(searcher, question, choices, now, method, on_step):
        on_step(Step(1, odd, "rag", {}, "", "search"))
        return Answer(text=odd, found=True, choice=odd, evidence=[replace(lunch, text=odd)], steps=[], reply=odd)

    async def note(done, total, message):
        progress.append(message)

    async def use():
        async with Client(make_server(memory.reopened)) as client:
            for name, arguments in (
                ("search", {"text": "lunch"}),
                ("ask", {"question": "Lunch?"}),
                ("day_summary", {"day": "2024-03-04"}),
                ("transcript", {}),
                ("frame", {"at": odd}),
                (odd, {}),
            ):
                result = await client.call_tool(name, arguments, progress_callback=note)
                said = result.content[0].text + json.dumps(result.structured_content, ensure_ascii=False)
                assert "a   z" in said and not re.search(r"[\x9b\u202e\x1b]|u001b", said), name

    (lunch,) = memory.search("lunch")
    monkeypatch.setattr("egoscout.memory.ask", ask)
    anyio.run(use)
    assert progress == ["a   z"]


def test_a_read_only_library_is_served(memory, tmp_path, monkeypatch):
    memory.index(write_video(tmp_path / "VID_20240304_080000.mp4", [("keys", 4)]), quick=True)
    # The tests may run as root, who can write anywhere.
    monkeypatch.setattr("egoscout.store.library.os.access", lambda path, mode: mode != os.W_OK)

    async def use():
        async with Client(make_server(memory.reopened)) as client:
            assert (await client.call_tool("ask", {"question": "Where are my keys?"})).structured_content["found"]
            assert (await client.call_tool("day_summary", {"day": "2024-03-04"})).structured_content["periods"]
            assert thing_shown(await client.call_tool("frame", {"recording_id": 1, "offset": 2}))[1] == "keys"

    anyio.run(use)
