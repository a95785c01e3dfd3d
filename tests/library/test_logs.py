import logging
import sys

from hypothesis import given
from hypothesis import strategies as st

from peermix import logs


def formatted(message, exc_info=None, **fields):
    return logs.Formatter().format(logging.makeLogRecord({"msg": message, "exc_info": exc_info} | fields))


@given(st.text(st.sampled_from("\n\r\x1b\x85\u2028\u202e\ud800] a=")))
def test_nobodys_text_takes_a_second_line_or_a_field(text):
    line = formatted(f"about {text}", worker=text, round=3)
    assert line.isprintable()
    assert [field.split("=")[0] for field in line.partition("[")[2].partition("]")[0].split()] == ["worker", "round"]


def test_a_traceback_is_indented_and_no_part_of_a_token_is_left(monkeypatch):
    monkeypatch.setattr(logs, "_secrets", ())
    token = logs.conceal("Qwertyuiop")
    try:
        raise ValueError(f"{token}\nforged")
    except ValueError:
        lines = formatted("x" * (logs.LONGEST_MESSAGE - 5) + token, sys.exc_info(), run=token).splitlines()
    assert lines[-2:] == ["    ValueError: <token>", "    forged"]
    assert "Qwe" not in "".join(lines)
