from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from egoscout.errors import InputError
from egoscout.search.when import read_when
from egoscout.time import Span, merged, parse_duration, parse_time, to_time

PARIS = ZoneInfo("Europe/Paris")
THURSDAY = datetime(2024, 3, 7, 15, 0, tzinfo=PARIS)


@pytest.mark.parametrize(
    "text",
    ["2024-03-14T18:30", "2024-03-14 17:30Z", "14/03/2024 18:30", "3/14/2024 6:30 PM", "14 March 2024 18:30",
     "2024:03:14 18:30:00", "2024-03-14 19:30 UTC+2"],
)  # fmt: skip
def test_spellings_of_one_time_agree(text):
    assert parse_time(text, PARIS) == datetime(2024, 3, 14, 17, 30, tzinfo=timezone.utc)


@pytest.mark.parametrize(
    ("text", "said"), [("03/04/2024", "day or the month"), ("18:30", "full date"), ("soon", "Cannot read")]
)
def test_an_ambiguous_time_is_refused_with_its_cause(text, said):
    with pytest.raises(InputError, match=said):
        parse_time(text, PARIS)


@pytest.mark.parametrize(
    ("words", "start", "end"),
    [
        ("yesterday afternoon", "03-06 12:00", "03-06 18:00"),
        ("on Tuesday", "03-05 00:00", "03-06 00:00"),
        ("last Thursday", "02-29 00:00", "03-01 00:00"),
        ("two hours ago", "03-07 12:30", "03-07 13:30"),
        ("last night", "03-06 18:00", "03-07 05:00"),
        ("the day before yesterday", "03-05 00:00", "03-06 00:00"),
        ("today before lunch", "03-07 00:00", "03-07 12:30"),
        ("last week", "02-26 00:00", "03-04 00:00"),
        ("on 4 March between 2 and 4 pm", "03-04 14:00", "03-04 16:00"),
        ("in the last 30 minutes", "03-07 14:30", "03-07 15:00"),
    ],
)
def test_time_words_are_read_on_the_wearers_clock(words, start, end):
    when = read_when(f"Where was the mug {words}?", THURSDAY)
    assert when.span == Span(*(parse_time(f"2024-{edge}", PARIS).timestamp() for edge in (start, end)))
    assert when.rest.rstrip(" ?") == "Where was the mug"


def test_the_day_the_clocks_change_has_23_hours():
    assert read_when("yesterday", datetime(2024, 4, 1, 9, tzinfo=PARIS)).span.length == 23 * 3600


def test_a_part_of_no_particular_day_recurs():
    when = read_when("What do I drink in the morning?", THURSDAY)
    assert (when.span, when.hours) == (Span(), (4, 12))


@pytest.mark.parametrize(
    "text", ["Who sat in the sun?", "May I see the second floor?", "When was the last time I ran?"]
)
def test_other_words_are_not_times(text):
    assert read_when(text, THURSDAY).rest == text


_WORDS = "yesterday last night 31 February 999 years ago at 99:99 pm since Monday before lunch between and 0 the in May"


@given(st.lists(st.sampled_from(_WORDS.split()), max_size=8))
def test_any_mix_of_time_words_gives_a_span_that_runs_forwards(words):
    assert read_when(" ".join(words), THURSDAY).span.length >= 0


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("+1h30m", 5400),
        ("-90 Seconds", -90),
        ("1:30:00", 5400),
        ("\u22121,5 hours", -5400),
        ("2 days and 1 hr", 176400),
    ],
)
def test_lengths_of_time(text, seconds):
    assert parse_duration(text).total_seconds() == seconds


@pytest.mark.parametrize("text", ["90", "1:30", "2 months", "1,000 s", "999999999w", ""])
def test_an_unclear_length_is_refused(text):
    with pytest.raises(InputError, match="Write it like"):
        parse_duration(text)


def test_typed_times_count_from_now():
    now = datetime.now(PARIS)
    assert abs(now.timestamp() - to_time("2 hours ago", PARIS).timestamp() - 7200) < 60
    assert to_time("Yesterday at 6:30 pm", PARIS) == parse_time(f"{now.date() - timedelta(days=1)} 18:30", PARIS)
    assert to_time("08:05", PARIS) == parse_time(f"{now.date()} 08:05", PARIS)


_SPANS = st.tuples(st.integers(0, 20), st.integers(1, 10)).map(lambda pair: Span(pair[0], sum(pair)))


@given(_SPANS, st.lists(_SPANS, max_size=4))
def test_cutting_spans_out_leaves_exactly_the_rest(span, others):
    def seconds(spans):
        return [second for each in spans for second in range(int(each.start), int(each.end))]

    assert seconds(span.without(others)) == sorted(set(seconds([span])) - set(seconds(others)))
    assert seconds(merged(others)) == sorted(set(seconds(others)))
