"""Safe, bounded parsing of annotation files, and the loosely typed values in them."""

import json
import math
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar
from xml.etree.ElementTree import Element, ParseError

import yaml
from defusedxml import DefusedXmlException, ElementTree

from phytoscope.errors import UserError

MAX_ANNOTATION_BYTES = 500_000_000
MAX_YAML_BYTES = 1_000_000
MAX_NESTING = 64
_TOO_DEEP = f"is nested deeper than the limit of {MAX_NESTING} levels"

Node = TypeVar("Node")


class BrokenFileError(Exception):
    """What is wrong with an annotation file; whoever catches it adds the file's name."""

    def __init__(self, fault: str, remedy: str = "Export it again, or remove it.", line: int = 0) -> None:
        self.fault, self.remedy, self.line = fault, remedy, line

    def about(self, file: str) -> str:
        where = f"{file}, line {self.line}:" if self.line else file
        return f"{where} {self.fault}. {self.remedy}"


@contextmanager
def following_its_format() -> Iterator[None]:
    """A reader's stumble over an odd file, as a fault of the file."""
    try:
        yield
    except KeyError as error:
        raise BrokenFileError(f"lacks the field {error}") from None
    except (TypeError, ValueError, AttributeError, IndexError, ArithmeticError) as error:
        raise BrokenFileError(f"does not follow its format ({error})") from None


def check_size(size: int) -> None:
    if size > MAX_ANNOTATION_BYTES:
        raise BrokenFileError(f"is over the limit of {MAX_ANNOTATION_BYTES // 10**6} MB", "Export it in several parts.")


@contextmanager
def user_file(path: Path) -> Iterator[bytes]:
    """The content of a file named on the command line, whose faults end the command."""
    try:
        check_size(path.stat().st_size)
        with following_its_format():
            yield path.read_bytes()
    except BrokenFileError as error:
        raise UserError(error.about(str(path))) from None


def parse_text(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise BrokenFileError("is not UTF-8 text", "Save it as UTF-8 (in Excel: CSV UTF-8).") from None


def parse_xml(data: bytes) -> Element:
    try:
        root = ElementTree.fromstring(data.lstrip())
    except DefusedXmlException:
        raise BrokenFileError("declares XML entities, which are not allowed") from None
    except (ParseError, ValueError, LookupError) as error:
        raise BrokenFileError(f"is not valid XML ({error})") from None
    _check_nesting(root, iter)
    return root


def parse_json(data: bytes) -> Any:
    return _parse_tree(json.loads, data, "JSON")


def parse_yaml(data: bytes) -> Any:
    """Every value stays text, so that a class called `no` does not become False."""
    if len(data) > MAX_YAML_BYTES:
        raise BrokenFileError(f"is over the limit of {MAX_YAML_BYTES // 10**6} MB for YAML")
    return _parse_tree(_yaml_as_text, data, "YAML")


def _yaml_as_text(data: bytes) -> Any:
    depth = 0
    for event in yaml.parse(data, yaml.BaseLoader):  # the parser's time grows with the square of the depth
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_NESTING:
            raise BrokenFileError(_TOO_DEEP)
    return yaml.load(data, yaml.BaseLoader)


def _parse_tree(load: Callable[[bytes], Any], data: bytes, language: str) -> Any:
    try:
        tree = load(data)
    except RecursionError:
        raise BrokenFileError(_TOO_DEEP) from None
    except (ValueError, yaml.YAMLError) as error:
        raise BrokenFileError(f"is not valid {language} ({' '.join(str(error).split())})") from None
    _check_nesting([tree], _containers_in, MAX_NESTING + 1)
    return tree


def _containers_in(node: Any) -> list[Any]:
    children = node.values() if isinstance(node, dict) else node
    return [child for child in children if isinstance(child, (dict, list))]


def _check_nesting(root: Node, children: Callable[[Node], Iterable[Node]], limit: int = MAX_NESTING) -> None:
    level = [root]
    for _ in range(limit):
        # By identity, because YAML aliases can repeat a node exponentially often.
        level = list({id(child): child for node in level for child in children(node)}.values())
        if not level:
            return
    raise BrokenFileError(_TOO_DEEP)


def number(value: object) -> float:
    """NaN for anything but a number, so that one bad value costs one box and not the file."""
    try:
        return float(str(value).replace(",", ".")) if isinstance(value, str | int | float) else math.nan
    except ValueError:
        return math.nan


def text(value: object) -> str:
    if not isinstance(value, str | int | float):
        return ""
    return unicodedata.normalize("NFC", str(value).encode(errors="replace").decode()).strip()


def is_set(flag: object) -> bool:
    return text(flag).lower() in ("1", "1.0", "true", "yes")
