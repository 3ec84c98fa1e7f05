"""The script that draws charts, and the ways in which it can reach a page."""

import json
import re
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

import platformdirs
from markupsafe import Markup

from explainer_core.base.errors import ExplainerError
from explainer_core.files.writing import output_path, write_atomically
from explainer_core.pages.markup import Html

_ASSETS = files("explainer_core.pages") / "assets"
_CDN = "https://cdn.jsdelivr.net/npm"
_LICENCE = (
    "/*! Vega, Vega-Lite and Vega-Embed: BSD 3-Clause licence, copyright University of Washington "
    "Interactive Data Lab. D3: ISC licence, copyright Mike Bostock. Lodash: MIT licence, copyright "
    "OpenJS Foundation. */"
)
#: Vega sets these globals as it loads. A host's own are set aside, and put back afterwards.
_SET_ASIDE = 'window.explainerHost=["vega","vegaLite","vegaEmbed"].map((n)=>[n,window[n]]);'
_PUT_BACK = """const { vega, vegaLite, vegaEmbed } = window;
for (const [name, own] of window.explainerHost) {
  window[name] = own;
  if (own === undefined) delete window[name];
}
delete window.explainerHost;
if (window.explainerCharts) return window.explainerCharts();"""
_SCRIPTS = ("labels.js", "tips.js", "draw.js", "print.js", "folds.js")


def runtime_html(runtime: str | None = "inline", nonce: str | None = None) -> Html:
    """The script tags that draw every fragment on a page.

    `runtime` is "inline", "cdn", the address of a file written by `save_runtime`, or None for no
    tags. `nonce` is for a page whose Content-Security-Policy has one.
    """
    return Html(_tags(runtime, nonce))


def _tags(runtime: str | None, nonce: str | None) -> Markup:
    tag = Markup('<script nonce="{}"').format(nonce) if nonce else Markup("<script")

    def inline(script: str) -> Markup:
        return tag + Markup(f">{script}</script>")

    def linked(address: str) -> Markup:
        return tag + Markup(' src="{}"></script>').format(address)

    if runtime is None or runtime == "none":
        return Markup()
    if runtime == "inline":
        return inline(runtime_script())
    if runtime == "cdn":
        import altair as alt

        versions = {
            "vega": alt.VEGA_VERSION,
            "vega-lite": alt.VEGALITE_VERSION,
            "vega-embed": alt.VEGAEMBED_VERSION,
        }
        links = [linked(f"{_CDN}/{name}@{number}") for name, number in versions.items()]
        return Markup().join([inline(_SET_ASIDE), *links, inline(_drawing_script())])
    if not re.search(r"\.js(\?|$)", str(runtime)):
        raise ExplainerError(
            f'runtime must be "inline", "cdn", None or the address of a .js file, not {runtime!r}.'
        )
    return linked(runtime)


def save_runtime(path: str | Path) -> Path:
    """Write the runtime as one .js file, for the static folder of a site."""
    return write_atomically(output_path(path, [".js"]), runtime_script())


@cache
def runtime_script() -> str:
    vega = f"if(!window.explainerCharts){{(function(){{{_vega_bundle()}\n}})()}}"
    return "\n".join([_LICENCE, _SET_ASIDE, vega, _drawing_script()])


def _drawing_script() -> str:
    css = (_ASSETS / "fragment.css").read_text("utf-8")
    body = "\n".join([_PUT_BACK, *((_ASSETS / name).read_text("utf-8") for name in _SCRIPTS)])
    return f"(function (css) {{\n{body}}})({json.dumps(css)});"


def _vega_bundle() -> str:
    """Building it takes seconds, so it is kept in the user's cache folder."""
    name = f"vega-whole-{version('vl-convert-python')}.js"
    kept = platformdirs.user_cache_path("explainer") / name
    with suppress(OSError):
        return kept.read_text("utf-8")
    built = _built_bundle()
    # In a script element these two sequences would end it early, or never.
    bundle = re.sub(r"<(?=/script|!--)", r"\\x3C", built, flags=re.I)
    with suppress(OSError, ExplainerError):
        kept.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(kept, bundle)
    return bundle


def _built_bundle() -> str:
    """vl-convert's own bundle offers Vega-Embed alone, and printing needs what that is built on."""
    from explainer_core.charts.converter import convert

    # The address only names a module that vl-convert holds.
    module = f"{_CDN}/vega-embed@{convert('get_vega_embed_version')}/+esm"
    snippet = f"""import {{ vega as whole, vegaLite as lite }} from "{module}";
        Object.assign(window, {{ vegaEmbed, vega: whole, vegaLite: lite }});"""
    try:
        return convert("javascript_bundle", snippet)
    except ValueError:
        return convert("javascript_bundle")
