"""MkDocs hooks that make the API reference, with one page for each public module.

The names and signatures come from the imported package, because a reader of the source alone sees
neither the constructors that Equinox writes nor the names that load on first use. Mkdocstrings
renders the docstrings.
"""

import inspect
import re
import runpy
from collections import defaultdict
from pathlib import Path
from typing import Any

from markdown import Extension, Markdown
from markdown.inlinepatterns import SimpleTextInlineProcessor
from markdown.preprocessors import Preprocessor
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import PluginError
from mkdocs.plugins import event_priority
from mkdocs.structure.files import File, Files

PUBLIC = runpy.run_path(str(Path(__file__).parents[1] / "tests" / "public_names.py"))
MODULES: dict[str, dict[str, Any]] = defaultdict(dict)
for path, value in PUBLIC["objects"]():
    MODULES[path.rpartition(".")[0]][path] = value

ENTRY = """
## `{path}` {{ #{path} data-toc-label="{name}" }}

{signature}

::: {source}
    options:
      filters: ['{members}']
"""


class Doctests(Preprocessor):
    """Turns the text of an `Example:` section into a code block."""

    def run(self, lines: list[str]) -> list[str]:
        start = next((i for i, line in enumerate(lines) if line.startswith(">>> ")), None)
        return lines if start is None else [*lines[:start], "```pycon", *lines[start:], "```"]


class Docstrings(Extension):
    """Shows doctests as code, and keeps the star of w* or q* from starting italics."""

    def extendMarkdown(self, md: Markdown) -> None:
        md.preprocessors.register(Doctests(md), "doctests", 35)  # before the code fences are read
        md.inlinePatterns.register(SimpleTextInlineProcessor(r"(?<=\b[wqFW])(\*)"), "stars", 75)


def signature(path: str, value: Any) -> str:
    """Return a code block that shows how `value` is called, or nothing if users never call it."""
    arguments = "" if inspect.isabstract(value) else PUBLIC["arguments"](value)
    if len(path + arguments) > 80:
        arguments = "(\n    " + arguments[1:-1].replace(", ", ",\n    ") + ",\n)"
    return arguments and f"```python\n{path}{arguments}\n```"


def members(value: Any) -> str:
    """Return a pattern for the members to show: the pinned ones, indexing and conversions."""
    pinned = PUBLIC["members"](value) if inspect.isclass(value) else ()
    names = [member.split("(")[0].split(" ")[0] for member in pinned]
    return f"^({'|'.join([*names, '__getitem__', 'to_.*'])})$"


def page(module: str) -> str:
    """Return the Markdown of one module's page."""
    package = module.replace("ft", "fuzzy_teach_jax", 1)
    text = f"# `{module}`\n\n::: {package}\n    options:\n      members: false\n"
    for path, value in sorted(MODULES[module].items(), key=lambda item: item[0].lower()):
        name = path.rpartition(".")[2]
        text += ENTRY.format(
            path=path,
            name=name,
            signature=signature(path, value),
            source=f"{package}.{name}",
            members=members(value),
        )
    return text


@event_priority(100)  # before mkdocstrings reads the list of extensions
def on_config(config: MkDocsConfig) -> None:
    config.markdown_extensions.append(Docstrings())
    (reference,) = (one["Reference"] for one in config.nav if "Reference" in one)
    pages = [{module: f"{module}.md"} for module in sorted(MODULES)]
    reference[reference.index("api.md")] = {"Python API": [{"Overview": "api.md"}, *pages]}


def on_files(files: Files, config: MkDocsConfig) -> None:
    for module in MODULES:
        files.append(File.generated(config, f"{module}.md", content=page(module)))


def on_page_content(html: str, **context: Any) -> str:
    """Drop a default that is the name of a private constant. The signature shows its value."""
    return re.sub(r", default:\s*<code>(<[^>]+>)*[A-Z_]{3,}(</\w+>)*?</code>\s*", "", html)


def on_post_build(config: MkDocsConfig) -> None:
    """Fail the build unless every public name stands in the reference with a description."""
    missing = []
    for module, names in MODULES.items():
        html = Path(config.site_dir, f"{module}.html").read_text(encoding="utf-8")
        for path in names:
            entry = html.partition(f'<h2 id="{path}"')[2].partition("<h2 ")[0]
            if "<p>" not in entry.partition('class="doc doc-contents')[2].partition("<h3 ")[0]:
                missing.append(path)
    if missing:
        raise PluginError(f"the reference does not describe {', '.join(missing)}; add docstrings")
