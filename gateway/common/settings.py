"""Loading a TOML file into pydantic models, with errors that name the file, the key and the remedy."""

import ipaddress
import re
import sys
import tomllib
import types
import typing
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple, NoReturn, TypeVar

from pydantic import BaseModel, ConfigDict, PlainValidator, ValidationError, ValidationInfo
from pydantic_core import ErrorDetails, InitErrorDetails, PydanticCustomError

from gateway.common.files import read_text
from gateway.errors import UserError


class Section(BaseModel):
    """A table of a settings file. A field's description is shown as the remedy when it is missing."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False, defer_build=True)


class Address(NamedTuple):
    host: str
    port: int

    @property
    def loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


Place = tuple[int | str, ...]


class Mistake(NamedTuple):
    place: Place
    text: str

    def __str__(self) -> str:
        place = ".".join(str(part) for part in self.place if part != "[key]")
        return f"{place}: {self.text}" if place else self.text


def _beside_the_file(value: object, info: ValidationInfo) -> Path:
    if not isinstance(value, str) or not value or "\0" in value:
        raise ValueError("must be a path, in quotes")
    return Path((info.context or {}).get("folder", "."), value)


def _address(value: object) -> Address:
    host, _, port = value.strip().rpartition(":") if isinstance(value, str) else ("", "", "")
    if not host or "/" in host or not port.isdecimal() or not 0 < int(port) < 65536:
        raise ValueError('must be an address and a port, such as "127.0.0.1:8443"')
    return Address(host.strip("[]"), int(port))


FilePath = Annotated[Path, PlainValidator(_beside_the_file)]
Listen = Annotated[Address, PlainValidator(_address)]
S = TypeVar("S", bound=Section)


def load_settings(
    path: Path, model: type[S], choose: Callable[[Iterable[str]], type[S] | None] | None = None
) -> S:
    """Raises UserError, with a line for each mistake. `choose` may pick a model by the file's tables."""
    text = read_text(path)
    try:
        document = _parse(text)
        mistakes = list(_huge_numbers(document, ()))
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path}: not valid TOML: {error}; {_syntax_advice(text, str(error))}") from None
    if not mistakes:
        model = (choose and choose(document)) or model
        try:
            return model.model_validate(document, context={"folder": path.absolute().parent})
        except ValidationError as error:
            mistakes = _mistakes(model, error)
    raise UserError("\n".join(f"{path}: {mistake}" for mistake in mistakes))


def check_table(model: type[S], table: object, info: ValidationInfo, known: Sequence[Mistake] = ()) -> S:
    """For a validator that chooses a table's model. Refuses the table for its mistakes and those `known`."""
    try:
        settings = model.model_validate(table, context=info.context)
    except ValidationError as error:
        refuse([*known, *_mistakes(model, error)])
    if known:
        refuse(known)
    return settings


def refuse(mistakes: Sequence[Mistake]) -> NoReturn:
    """For a validator. Each place is relative to the value that it checks."""
    details = [
        InitErrorDetails(type=PydanticCustomError("explained", "{text}", {"text": text}), loc=at, input=None)
        for at, text in mistakes
    ]
    raise ValidationError.from_exception_data("settings", details)


def _parse(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        raise
    except ValueError:
        # Python refuses thousands of digits without saying where they are. 400 parse, and are still too many.
        return tomllib.loads(re.sub(r"[0-9][0-9_]{400,}", "9" * 400, text))


def _huge_numbers(value: object, place: Place) -> Iterator[Mistake]:
    if isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _huge_numbers(each, (*place, key))
    elif isinstance(value, int) and abs(value) > sys.float_info.max:
        yield Mistake(place, "this number has far too many digits; type it again")


def _syntax_advice(text: str, error: str) -> str:
    """Names the character at fault where a word processor or a chat put one that is hard to see."""
    if place := re.search(r"line (\d+), column (\d+)", error):
        found = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1]
        if found == "`":
            return "remove the ``` lines that came with the pasted text"
        if not found.isascii():
            return (
                f"that is a {unicodedata.name(found, 'special character').lower()}; retype it in plain ASCII"
            )
    return 'write each key once, on its own line, as key = "text" or key = 3'


def _mistakes(model: type[Section], error: ValidationError) -> list[Mistake]:
    return [Mistake(each["loc"], _explain(model, each)) for each in error.errors()]


def _explain(model: type[Section], error: ErrorDetails) -> str:
    location = error["loc"]
    if error["type"] == "extra_forbidden":
        import difflib  # A running service should not keep it in memory.

        known = list(_fields_at(model, location[:-1]))
        close = difflib.get_close_matches(str(location[-1]).lower(), known, n=1)
        advice = f"did you mean {close[0]}?" if close else f"known keys: {', '.join(known)}"
        return f"unknown key ({advice})"
    if error["type"] == "missing":
        field = _fields_at(model, location[:-1]).get(str(location[-1]))
        return f"missing; {field.description if field and field.description else 'add it'}"
    if error["type"] in ("model_type", "dict_type"):
        return "must be a table, with keys of its own"
    message = error["msg"].removeprefix("Value error, ").replace("Input should", "should")
    if error["type"] in ("int_type", "float_type", "bool_type") and isinstance(error["input"], str):
        message += ", written without quotes or a unit"
    return message


def _fields_at(kind: Any, location: Place) -> dict[str, Any]:
    """The fields of the table at a place in the file."""
    if typing.get_origin(kind) in (types.UnionType, typing.Union):
        kind = typing.get_args(kind)[0]
    if not location:
        return {field.alias or name: field for name, field in getattr(kind, "model_fields", {}).items()}
    if typing.get_origin(kind) in (dict, list):
        return _fields_at(typing.get_args(kind)[-1], location[1:])
    return _fields_at(kind.model_fields[location[0]].annotation, location[1:])
