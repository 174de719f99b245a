"""Every public name and method documents what it takes and what it returns."""

import inspect
from functools import cached_property

import pytest
from numpydoc.docscrape import NumpyDocString
from numpydoc.validate import validate

import skimage_mulfr
from skimage_mulfr import validation

# numpydoc's codes: no docstring; parameters missing, unknown or out of order; no Returns or Yields.
CHECKS = {"GL08", "PR01", "PR02", "PR03", "RT01", "YD01"}
# Users construct these. Other classes are results, with Attributes in place of Parameters.
CONSTRUCTED = {skimage_mulfr.Feature, skimage_mulfr.Learned}

PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (skimage_mulfr, validation)
    for name in module.__all__
}
CLASSES = {name: value for name, value in PUBLIC.items() if inspect.isclass(value)}
RESULTS = {
    name: cls
    for name, cls in CLASSES.items()
    if cls not in CONSTRUCTED and not issubclass(cls, Exception)
}


def members(cls):
    """Return the public members that the package defines, not those of a built-in base."""
    bases = [base for base in cls.__mro__[::-1] if base.__module__.startswith("skimage_mulfr")]
    return {name: v for base in bases for name, v in vars(base).items() if name[0] != "_"}


METHODS = [
    f"{path}.{name}"
    for path, cls in CLASSES.items()
    for name, member in members(cls).items()
    if inspect.isfunction(member) or isinstance(member, classmethod | staticmethod)
]
NAMES = [name for name, value in PUBLIC.items() if callable(value)]


@pytest.mark.parametrize("name", NAMES + METHODS)
def test_parameters_and_returns(name):
    checks = CHECKS - {"PR01"} if name in RESULTS else CHECKS
    faults = [f"{code}: {text}" for code, text in validate(name)["errors"] if code in checks]
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("name", RESULTS)
def test_attributes_of_results(name):
    cls = RESULTS[name]
    listed = NumpyDocString(inspect.getdoc(cls))["Attributes"]
    documented = {word.strip() for entry in listed for word in entry.name.split(",")}
    fields = {field for field in inspect.get_annotations(cls) if field[0] != "_"}
    # A property may have a docstring of its own instead.
    bare = {
        key
        for key, member in members(cls).items()
        if isinstance(member, property | cached_property) and not member.__doc__
    }
    assert documented, "There is no Attributes section."
    assert (fields | bare) - documented == set()
