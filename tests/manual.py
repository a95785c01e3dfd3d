"""The manual's code blocks and the examples, as a reader would copy them."""

import re
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]
EXAMPLES = CHECKOUT / "examples"
PLUGINS = sorted(EXAMPLES.glob("*.py"))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (CHECKOUT / "docs" / page).read_text(), re.M | re.S)


def files_to_save(page):
    """By name: each block that follows the words "as `NAME`"."""
    text = (CHECKOUT / "docs" / page).read_text()
    return dict(re.findall(r"^[^\n]*Save [^\n]* as `([\w.]+)`[^\n]*\n\n```\w+\n(.*?)^```", text, re.M | re.S))
