"""The bounds on a spec's text. A few lines of YAML can stand for gigabytes, so its bytes alone say too little."""

import re
from itertools import islice
from typing import Any

from ruamel.yaml.composer import Composer
from ruamel.yaml.events import AliasEvent
from ruamel.yaml.nodes import ScalarNode

from peermix.limits import require_memory

LARGEST_SPEC = 8 * 2**20  # bytes
MOST_VALUES = 10**6
DEEPEST_NESTING = 32
LONGEST_INTEGER = 100  # digits
CHARACTERS_FOR_A_VALUE = 100  # so that aliases cannot multiply a long text either
BYTES_FOR_A_VALUE = 1000  # while YAML is read or written
BEFORE_A_VALUE = re.compile(r"[,\[{]|[-:?]\s")
TOO_MANY = f"a spec may hold at most {MOST_VALUES:,} values"
TOO_DEEP = f"a spec may be nested at most {DEEPEST_NESTING} deep"


def check_text(text: str, source: str) -> None:
    """By its punctuation, in a moment. Parsing so many values would take minutes."""
    values = sum(1 for _ in islice(BEFORE_A_VALUE.finditer(text), MOST_VALUES + 1))
    if values > MOST_VALUES:
        raise ValueError(TOO_MANY)
    require_memory(values * BYTES_FOR_A_VALUE, f"{source}: reading {values:,} values")


def checked_integer(digits: str) -> str:
    if len(digits) > LONGEST_INTEGER:
        raise ValueError(f"a whole number may have at most {LONGEST_INTEGER} digits")
    return digits


def check_nesting(document: Any) -> None:
    level = [document]
    for _ in range(DEEPEST_NESTING):
        inner = (each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list))
        level = [each for values in inner for each in values]
    if level:
        raise ValueError(TOO_DEEP)


class CountingComposer(Composer):
    """Counts each alias as all that it stands for, before any is followed."""

    def __init__(self, loader: Any = None) -> None:
        super().__init__(loader)
        self._depth, self._values, self._values_of = 0, 0, dict[int, int]()

    def compose_node(self, parent: Any, index: Any) -> Any:
        is_alias, before = self.parser.check_event(AliasEvent), self._values
        if self._depth > DEEPEST_NESTING:  # the scanner slows down with every open bracket
            raise ValueError(TOO_DEEP)
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        if is_alias:
            self._values += self._values_of.get(id(node), MOST_VALUES)  # not yet known if it contains itself
        else:
            text = node.value if isinstance(node, ScalarNode) else ""
            self._values += 1 + len(text) // CHARACTERS_FOR_A_VALUE
            if str(node.tag).endswith(":int"):
                checked_integer(text)
            if node.anchor:
                self._values_of[id(node)] = self._values - before
        if self._values > MOST_VALUES:
            raise ValueError(f"{TOO_MANY}, with its aliases written out")
        return node
