"""The manual's reference is made from the docstrings, so each public name needs a complete one."""

import ast
import doctest
import importlib
import inspect
import re
import sys
from functools import cache
from pathlib import Path

import public_names
import pytest

import fuzzy_teach_jax as ft

PACKAGE = Path(ft.__file__).parent


def module_name(path):
    parts = path.relative_to(PACKAGE.parent).with_suffix("").parts
    return ".".join(parts).removesuffix(".__init__")


SOURCES = {
    module_name(path): path.read_text(encoding="utf-8") for path in sorted(PACKAGE.rglob("*.py"))
}
PUBLIC = dict(public_names.objects())
WITH_AN_EXAMPLE = (
    "simulate teach_classroom sweep plan teachability data.load data.fit teachers.Minimax "
    "students.SGD students.Student solvers.Solver"
)


def own_docstring(value):
    """Return the docstring as written, not one that is inherited or that a dataclass makes up."""
    (definition,) = ast.parse(inspect.cleandoc("\n" + inspect.getsource(value))).body
    return ast.get_docstring(definition) or ""


def section(docstring, title):
    """Return the names that a Google-style section lists."""
    body = re.search(rf"^{title}:\n((?:(?:    .*)?(?:\n|\Z))+)", docstring, re.MULTILINE)
    return re.findall(r"^    \**(\w+): \S", body[1], re.MULTILINE) if body else []


def parameters(value):
    return [name for name in inspect.signature(value).parameters if name not in ("self", "cls")]


def argument_faults(value, docstring, needs_section):
    """List the arguments that the docstring leaves out, and those that it invents."""
    taken, listed = parameters(value), section(docstring, "Args")
    named = listed if needs_section or listed else re.findall(r"\w+", docstring)
    missing = [f"leaves out {name}" for name in taken if name not in named]
    return missing + [f"has no argument {name}" for name in listed if name not in taken]


@cache
def documented_variables(module, class_name=None):
    """Return the variables of a module or of a class that are followed by a docstring."""
    tree = ast.parse(SOURCES[module])
    if class_name:
        tree = next((one for one in tree.body if getattr(one, "name", "") == class_name), tree)
    return {
        ast.unparse(one.targets[0] if isinstance(one, ast.Assign) else one.target)
        for one, after in zip(tree.body, tree.body[1:], strict=False)
        if isinstance(one, ast.Assign | ast.AnnAssign)
        and isinstance(after, ast.Expr)
        and isinstance(after.value, ast.Constant)
    }


def member_faults(kind, name):
    """A method may name its arguments in its sentences. A field may be described by its class."""
    member = inspect.getattr_static(kind, name, None)
    if isinstance(member, property) or inspect.isfunction(member):
        docstring = inspect.getdoc(getattr(kind, name)) or ""
        faults = [] if docstring else ["has no docstring"]
        is_method = inspect.isfunction(member)
        return faults or (argument_faults(member, docstring, False) if is_method else [])
    for base in (one for one in kind.__mro__ if one.__module__.startswith(ft.__name__)):
        docstring = inspect.cleandoc(base.__doc__ or "")
        listed = section(docstring, "Attributes") + section(docstring, "Args")
        if name in listed or name in documented_variables(base.__module__, base.__name__):
            return []
    return ["is not described"]


def faults_of(path, value):
    if not (inspect.isclass(value) or inspect.isfunction(value)):
        name = path.rpartition(".")[2]
        homes = (one for one in SOURCES if getattr(sys.modules.get(one), name, None) is value)
        is_described = any(name in documented_variables(home) for home in homes)
        return [] if is_described else [f"{path} has no docstring"]
    faults = [] if (docstring := own_docstring(value)) else ["has no docstring"]
    if public_names.arguments(value):
        faults += argument_faults(value, docstring, needs_section=True)
    faults = [f"{path} {fault}" for fault in faults]
    for member in public_names.members(value) if inspect.isclass(value) else ():
        name = re.match(r"\w+", member)[0]
        faults += [f"{path}.{name} {fault}" for fault in member_faults(value, name)]
    return faults


@pytest.mark.parametrize("path", PUBLIC)
def test_a_public_name_has_a_docstring_that_names_its_arguments(path):
    assert faults_of(path, PUBLIC[path]) == []


def test_no_function_in_the_source_documents_an_argument_that_it_lacks():
    invented = [
        f"{module}.{function.name} has no argument {name}"
        for module, text in SOURCES.items()
        for function in ast.walk(ast.parse(text))
        if isinstance(function, ast.FunctionDef)
        for name in section(ast.get_docstring(function) or "", "Args")
        if name not in {one.arg for one in ast.walk(function.args) if isinstance(one, ast.arg)}
    ]
    assert invented == []


def test_missing_and_invented_arguments_are_found():
    def scale(x, factor):
        """Multiply x by the factor.

        Args:
            x: a number.
            by: another.
        """

    def undocumented(x):
        pass

    assert faults_of("f", scale) == ["f leaves out factor", "f has no argument by"]
    assert faults_of("f", undocumented) == ["f has no docstring", "f leaves out x"]


@pytest.mark.parametrize("name", WITH_AN_EXAMPLE.split())
def test_a_main_name_has_an_example(name):
    assert "Example:\n    >>> " in own_docstring(PUBLIC[f"ft.{name}"])


@pytest.mark.parametrize("module", [name for name, text in SOURCES.items() if ">>> " in text])
def test_the_examples_print_what_they_say(module):
    failed, tried = doctest.testmod(importlib.import_module(module))
    assert failed == 0 < tried
