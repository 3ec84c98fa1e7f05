"""The API page, read from the source of the modules that plugins may import."""

import ast
from importlib import import_module
from importlib.util import find_spec, resolve_name
from pathlib import Path

MODULES = ["", ".plugin", ".base", ".data", ".trees", ".models", ".linear", ".charts", ".wrapping"]


def public_names(module):
    """Each name that a module offers, with the module that defines it."""
    source = Path(find_spec(module).origin)
    stub = source.with_suffix(".pyi")
    for node in ast.parse((stub if stub.exists() else source).read_text("utf-8")).body:
        if isinstance(node, ast.ImportFrom):
            home = resolve_name("." * node.level + node.module, module)
            yield from ((alias.name, home) for alias in node.names)


def entry(name, home):
    """How it is written, what it is for, and the same for each member of a class."""
    lines = Path(find_spec(home).origin).read_text("utf-8").splitlines()
    for node in ast.parse("\n".join(lines)).body:
        if name in _names(node):
            inside = node.body if isinstance(node, ast.ClassDef) else []
            members = [
                (_written(own, part), _described(part, lines))
                for part in inside
                for own in _names(part)
                if not own.startswith("_")
            ]
            return _written(name, node), _described(node, lines), members
    raise LookupError(f"{home} does not define {name}")


def page():
    parts = []
    for module in (f"explainer_core{end}" for end in MODULES):
        parts.append(f"\n## `{module}`\n\n{import_module(module).__doc__.splitlines()[0]}\n\n")
        for name, home in sorted(public_names(module), key=lambda pair: pair[0].lower()):
            written, text, members = entry(name, home)
            parts.append(f"- **`{written}`** {text}\n")
            parts += [f"    - `{own}` {about}".rstrip() + "\n" for own, about in members]
    return "".join(parts).lstrip()


def _names(node):
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return [node.name]
    targets = getattr(node, "targets", None) or [getattr(node, "target", ast.Pass())]
    return [part.id for one in targets for part in ast.walk(one) if isinstance(part, ast.Name)]


def _written(name, node):
    if not isinstance(node, ast.FunctionDef):
        return name
    if any("property" in ast.unparse(decorator) for decorator in node.decorator_list):
        return name
    for argument in ast.walk(node.args):
        argument.annotation = None
    node.args.args = [one for one in node.args.args if one.arg not in ("self", "cls")]
    return f"{name}({ast.unparse(node.args)})"


def _described(node, lines):
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return " ".join((ast.get_docstring(node) or "").split())
    comment, at = [], node.lineno - 2
    while lines[at].lstrip().startswith("#:"):
        comment.insert(0, lines[at].lstrip().removeprefix("#:").strip())
        at -= 1
    return " ".join(comment)
