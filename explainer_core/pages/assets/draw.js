// Draws each .explainer-chart once it has a width, and again when that or its content changes.
// It needs no eval and no inline style, so it runs under a strict Content-Security-Policy.
const sheet = new CSSStyleSheet();
sheet.replaceSync(css);
// What is known of each chart stays here, since attributes come back with a page's saved HTML.
const charts = new Map();
const OPTIONS = { actions: false, ast: true, defaultStyle: false, renderer: "svg", tooltip: () => {} };
const sourceOf = (chart) => chart.querySelector("script")?.textContent;

function isCurrent(chart, width) {
  const known = charts.get(chart);
  const isIntact = chart.contains(known.shown ?? null) && known.source === sourceOf(chart);
  return known.isBusy || (isIntact && Math.abs(known.width - width) < 4);
}

function setState(chart, state) {
  charts.get(chart).state = state;
  if (chart.dataset.state !== state) chart.dataset.state = state;
}

// A chart's spec for this width, and the patch that fits its words once it is compiled.
function fitted(source, width) {
  if (!source) throw new Error("its data are not on the page.");
  const spec = JSON.parse(source);
  if (!("mark" in spec || "layer" in spec)) return { spec, patch: (compiled) => compiled };
  const chosen = typeof spec.width === "number" && spec.width + 120 < width;
  if (!chosen) Object.assign(spec, { width, autosize: { type: "fit-x", contains: "padding" } });
  spec.config.title = { limit: width - 10, ...spec.config.title };
  return { spec, patch: (compiled) => fitLabels(compiled, chosen ? Math.min(width, spec.width + 200) : width) };
}

async function draw(chart, width) {
  const known = charts.get(chart);
  if (!known || width < 40 || isCurrent(chart, width)) return;
  const canvas = chart.querySelector(".explainer-canvas") ?? chart;
  Object.assign(known, { width, source: sourceOf(chart), isBusy: true });
  let state = "drawn";
  try {
    known.view?.finalize();
    const { spec, patch } = fitted(known.source, width);
    // Drawn aside, so that the chart that it replaces holds its place until then.
    known.shown = document.createElement("div");
    known.view = (await vegaEmbed(known.shown, spec, { ...OPTIONS, patch })).view;
    answerPointer(known.view, known.shown.querySelector("svg"));
  } catch (error) {
    state = "failed";
    known.shown = new Text(`${chart.ariaLabel ?? ""} This chart could not be drawn: ${error.message}`);
    console.error(error);
  }
  canvas.replaceChildren(known.shown);
  known.isBusy = false;
  if (!charts.has(chart)) return;
  setState(chart, state);
  if (chart.clientWidth >= 40) check(chart);
}

// One chart at a time, with a pause between, so that the page scrolls while they appear.
let queue = new Promise((start) => {
  if (document.readyState === "loading") document.addEventListener("DOMContentLoaded", start);
  else start();
});
const pause = () => new Promise((resume) => setTimeout(resume));

function check(chart) {
  const known = charts.get(chart);
  if (!known) return;
  setState(chart, chart.contains(known.shown ?? null) ? known.state : "waiting");
  if (isCurrent(chart, chart.clientWidth)) return;
  queue = queue.then(pause).then(() => draw(chart, chart.clientWidth)).catch(console.error);
}

const sizes = new ResizeObserver((entries) => entries.forEach(({ target }) => check(target)));

function watch(chart) {
  const root = chart.getRootNode();
  if (!root.adoptedStyleSheets.includes(sheet)) root.adoptedStyleSheets = [...root.adoptedStyleSheets, sheet];
  if (charts.has(chart)) return;
  // A morphing swap keeps the chart's element, and changes what is in it.
  const changes = new MutationObserver(() => check(chart));
  changes.observe(chart, { childList: true, characterData: true, subtree: true, attributeFilter: ["data-state"] });
  charts.set(chart, { changes });
  setState(chart, "waiting");
  sizes.observe(chart);
}

function forgetRemoved() {
  for (const [chart, { view, changes }] of charts) {
    if (chart.isConnected) continue;
    view?.finalize();
    changes.disconnect();
    sizes.unobserve(chart);
    charts.delete(chart);
  }
}

window.explainerCharts = () => document.querySelectorAll(".explainer-chart").forEach(watch);
document.adoptedStyleSheets = [...document.adoptedStyleSheets, sheet];
queue.then(window.explainerCharts);

// A custom element is told when it enters a page, even inside a shadow root.
customElements.define(
  "explainer-canvas",
  class extends HTMLElement {
    connectedCallback() {
      const chart = this.closest(".explainer-chart");
      if (chart?.isConnected) watch(chart);
    }
    disconnectedCallback() {
      queueMicrotask(forgetRemoved);
    }
  },
);
