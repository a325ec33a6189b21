"""Every exported function and class explains each of its arguments, and its result."""

import importlib
import inspect
import re
from enum import Enum

import pytest

PACKAGES = [importlib.import_module(name) for name in ("spectral", "network", "validation")]
EXPORTED = {name: getattr(package, name) for package in PACKAGES for name in package.__all__}
CALLABLES = {
    name: value
    for name, value in EXPORTED.items()
    if inspect.isfunction(inspect.unwrap(value)) or inspect.isclass(value)
}


def section(docstring, *titles):
    """Give the indented text under any of these headings of a Google-style docstring."""
    heading = "|".join(titles)
    return "".join(re.findall(rf"^(?:{heading}):\n((?:    .*\n|\n)*)", docstring + "\n", re.M))


def arguments(value):
    if inspect.isclass(value) and issubclass(value, BaseException | Enum):
        return []
    return [name for name in inspect.signature(value).parameters if not name.startswith("_")]


@pytest.mark.parametrize("name", CALLABLES)
def test_arguments_and_result_are_explained(name):
    value = CALLABLES[name]
    docstring = inspect.cleandoc(value.__doc__ or "")
    assert docstring and not docstring.startswith(f"{name}("), "There is no docstring."

    listed = section(docstring, "Args", "Attributes")
    explained = re.findall(r"^    \**(\w+):\s+\S", listed, re.M)
    assert [argument for argument in arguments(value) if argument not in explained] == []
    if not inspect.isclass(value):
        assert sorted(explained) == sorted(arguments(value))
        if inspect.signature(value).return_annotation not in (None, "None"):
            assert section(docstring, "Returns", "Yields").strip(), "The result is not explained."
