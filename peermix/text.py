"""Turns a user's file into text."""

from json import detect_encoding


def decoded(content: bytes, encoding: str | None = None) -> str:
    """Unicode says by its first bytes which form it has. Any other encoding must be named, since none does."""
    return content.decode(encoding or detect_encoding(content)).removeprefix("\ufeff")
