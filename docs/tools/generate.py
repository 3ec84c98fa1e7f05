"""Rewrites the parts of the docs that come from the code: python docs/tools/generate.py

A part stands between `<!-- generated: NAME -->` and `<!-- end -->`. NAME is a table made here, or
the path of a file to quote. A test fails when a page is out of date.
"""

import re
import runpy
from pathlib import Path

import explainer_core as ex
from explainer_core.plugin.fit_settings import FitSettings
from explainer_core.plugin.options import describe_options

ROOT = Path(__file__).parents[2]
_PART = re.compile(r"(<!-- generated: (\S+) -->\n).*?(<!-- end -->)", re.S)


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(c.replace('|', '/') for c in line)} |\n" for line in lines)


def options_table(options):
    rows = [
        [f"`{n}`", kind, f"`{default}`", text]
        for n, kind, default, text in describe_options(options)
    ]
    return table(["Option", "Takes", "Default", "Meaning"], rows) if rows else "No options.\n"


def matrix(registry):
    def serves(method, backend):
        tasks = [task for task in backend.tasks if task in method.tasks]
        if not tasks or not set(method.needs) <= set(backend.provides):
            return ""
        return "yes" if len(tasks) == len(backend.tasks) else ", ".join(tasks)

    backends = list(registry.backends.values())
    rows = [
        [
            f"`{name}`",
            *(serves(method, backend) for backend in backends),
            "" if method.needs else "yes",
        ]
        for name, method in sorted(registry.methods.items())
    ]
    return table(["Method", *(f"`{b.name}`" for b in backends), "any wrapped model"], rows)


def described(specs):
    return "\n".join(
        f"### `{name}`\n\n{spec.summary} Tasks: {', '.join(spec.tasks)}.\n\n"
        f"{options_table(spec.options)}"
        for name, spec in sorted(specs.items())
    )


def gallery(registry):
    return "\n".join(
        f"## `{name}`\n\n{method.summary}\n\n![{method.title}](images/{name}.png)\n"
        for name, method in sorted(registry.methods.items())
        if method.chart
    )


def part(name):
    registry = ex.Registry()
    makers = {
        "matrix": lambda: matrix(registry),
        "fit-settings": lambda: options_table(FitSettings),
        "backends": lambda: described(registry.backends),
        "methods": lambda: described(registry.methods),
        "gallery": lambda: gallery(registry),
        "api": runpy.run_path(str(ROOT / "docs" / "tools" / "api.py"))["page"],
    }
    if name in makers:
        return makers[name]()
    # Quoted files are fenced as "py", which sets them apart from the "python" blocks that are run.
    return f"```{Path(name).suffix[1:]}\n{(ROOT / name).read_text('utf-8')}```\n"


def refreshed(page):
    return _PART.sub(lambda m: f"{m[1]}\n{part(m[2])}\n{m[3]}", page.read_text("utf-8"))


if __name__ == "__main__":
    for page in (ROOT / "docs").rglob("*.md"):
        if (text := refreshed(page)) != page.read_text("utf-8"):
            page.write_text(text, "utf-8")
