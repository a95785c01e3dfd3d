"""How a spec's `{kind: ...}` becomes an object.

A slot, such as `Compressor`, is a direct subclass of `Kind`. Each of its kinds is one class that holds both the keys
that a spec may set and the behaviour, and registers itself by giving `kind` a default:

    class Ring(Topology):
        kind: str = "ring"
"""

import difflib
import importlib
import pkgutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    ModelWrapValidatorHandler,
    Tag,
    ValidationInfo,
    model_validator,
)

from peermix.errors import InputError


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"expected a number, not {str(value).lower()}")
    return value


def _locate(path: Path, info: ValidationInfo) -> Path:
    return info.context["locate"](path) if info.context else path


Integer = Annotated[int, BeforeValidator(_not_boolean)]
Number = Annotated[float, BeforeValidator(_not_boolean)]
Count = Annotated[Integer, Field(ge=1)]
Natural = Annotated[Integer, Field(ge=0)]
Positive = Annotated[Number, Field(gt=0)]
NonNegative = Annotated[Number, Field(ge=0)]
Share = Annotated[Number, Field(gt=0, le=1)]
# Whoever parses a spec says where its paths lead: beside the spec's file, or under a worker's data root.
SpecPath = Annotated[Path, AfterValidator(_locate)]

# The tags keep a union's errors to the branch that was meant. They are blank, to stay out of the key's name.
Item = TypeVar("Item")
OneOrMany = Annotated[
    Annotated[Item, Tag("")] | Annotated[list[Item], Field(min_length=1), Tag(" ")],
    Discriminator(lambda value: " " if isinstance(value, list) else ""),
]


def suggestion(word: object, choices: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or else all of them."""
    known = sorted(choices)
    nearest = difflib.get_close_matches(str(word).lower(), known, n=1)
    return f"did you mean `{nearest[0]}`?" if nearest else f"choose from {', '.join(known)}"


class Config(BaseModel):
    """A part of a spec. It is immutable, and refuses keys that it does not know."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, polymorphic_serialization=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, given: Any) -> Any:
        """Refuses unknown keys, and gives a slot that names no `kind` its default one."""
        if not isinstance(given, dict) or cls._is_slot():
            return given
        completed = dict(given)
        for key, value in given.items():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key `{key}`; {suggestion(key, cls.model_fields)}")
            if isinstance(value, dict) and isinstance(default := cls.model_fields[key].default, Kind):
                completed[key] = {"kind": default.kind} | value
        return completed

    @classmethod
    def _is_slot(cls) -> bool:
        return False

    def replace(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class Kind(Config):
    kinds: ClassVar[dict[str, type[Any]]]

    kind: str

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        if cls._is_slot():
            cls.kinds = {}
        elif isinstance(name := cls.model_fields["kind"].default, str):
            cls._check_newcomer(name)
            cls.kinds[name] = cls

    @classmethod
    def _check_newcomer(cls, name: str) -> None:
        if missing := sorted(cls.__abstractmethods__):
            raise InputError(f"class {cls.__name__} must define {', '.join(f'`{each}`' for each in missing)}")
        if (holder := cls.kinds.get(name)) is None:
            return
        # A notebook's cell may be run again, even with its class renamed.
        same_place = holder.__module__ == cls.__module__
        if same_place and cls.__module__ == "__main__" and not issubclass(cls, holder):
            return
        if not (same_place and holder.__qualname__ == cls.__qualname__):
            whose = "a built-in kind" if is_built_in(holder) else f"class {holder.__name__}"
            raise InputError(f'`{name}` is the name of {whose}; give class {cls.__name__} its own `kind: str = "..."`')

    @classmethod
    def _is_slot(cls) -> bool:
        return Kind in cls.__bases__

    @model_validator(mode="wrap")
    @classmethod
    def _choose_kind(cls, value: Any, build: ModelWrapValidatorHandler[Self], info: ValidationInfo) -> Self:
        if not cls._is_slot() or isinstance(value, cls):
            return build(value)
        keys = {"kind": value} if isinstance(value, str) else value
        if not isinstance(keys, dict) or "kind" not in keys:
            raise ValueError(f"needs a `kind`; choose from {', '.join(sorted(cls.kinds))}")
        if (name := str(keys["kind"])) not in cls.kinds:
            raise ValueError(f"unknown kind `{name}`; {suggestion(name, cls.kinds)} (your own need --plugin FILE)")
        chosen: Self = cls.kinds[name].model_validate(keys, context=info.context)
        return chosen


def is_built_in(kind: type[Kind]) -> bool:
    return kind.__module__.startswith("peermix.")


def kinds_in(part: object) -> Iterator[Kind]:
    """Every kind that a spec, or a part of one, names."""
    if isinstance(part, Kind):
        yield part
    inner = part.__dict__.values() if isinstance(part, Config) else part if isinstance(part, list | tuple) else ()
    for each in inner:
        if isinstance(each, Config | list | tuple):
            yield from kinds_in(each)


def register_kinds(package: str) -> None:
    """Import every module of a package, so that a new kind needs nothing but its own file."""
    for module in pkgutil.iter_modules(importlib.import_module(package).__path__):
        importlib.import_module(f"{package}.{module.name}")
