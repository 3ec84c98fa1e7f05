// Draws each .explainer-chart on the page once it has a width, and again when that changes.
// It needs no eval and no inline style, so it runs under a strict Content-Security-Policy.
(function (css) {
  if (window.explainerCharts) return window.explainerCharts();
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(css);
  document.adoptedStyleSheets = [...document.adoptedStyleSheets, sheet];

  const tip = document.createElement("div");
  tip.className = "explainer-tip";
  function showTip(_handler, event, _item, value) {
    if (value == null || value === "") return tip.remove();
    const lines = typeof value === "object" ? Object.entries(value) : [[value]];
    tip.textContent = lines.map((line) => line.join(": ")).join("\n");
    document.body.append(tip);
    const right = document.documentElement.clientWidth - tip.offsetWidth - 4;
    tip.style.left = Math.max(0, Math.min(event.clientX + 12, right)) + "px";
    tip.style.top = Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 4) + "px";
  }

  const drawn = new WeakMap();
  async function draw(chart) {
    const width = Math.floor(chart.clientWidth);
    const before = drawn.get(chart);
    if (width < 40 || (before && Math.abs(before.width - width) < 4)) return;
    const spec = JSON.parse(chart.querySelector("script").textContent);
    if ("mark" in spec || "layer" in spec) {
      const chosen = typeof spec.width === "number" && spec.width + 120 < width;
      if (!chosen) Object.assign(spec, { width, autosize: { type: "fit-x", contains: "padding" } });
      spec.config.title = { limit: width - 10, ...spec.config.title };
    }
    const canvas = chart.querySelector(".explainer-canvas");
    before?.view?.finalize();
    drawn.set(chart, { width });
    try {
      const options = { actions: false, ast: true, defaultStyle: false, renderer: "svg" };
      const { view } = await vegaEmbed(canvas, spec, { ...options, tooltip: showTip });
      drawn.set(chart, { width, view });
      chart.dataset.state = "drawn";
    } catch (error) {
      canvas.textContent = "This chart could not be drawn: " + error.message;
      chart.dataset.state = "failed";
      console.error(error);
    }
  }

  // One chart at a time, with a pause between, so that the page scrolls while they appear.
  let queue = Promise.resolve();
  const pause = () => new Promise((resume) => setTimeout(resume));
  const sizes = new ResizeObserver((entries) => {
    for (const { target } of entries) queue = queue.then(pause).then(() => draw(target));
  });
  window.explainerCharts = function () {
    if (document.readyState === "loading") return;
    for (const chart of document.querySelectorAll(".explainer-chart:not([data-state])")) {
      chart.dataset.state = "waiting";
      sizes.observe(chart);
    }
  };
  const watch = { childList: true, subtree: true };
  new MutationObserver(window.explainerCharts).observe(document.documentElement, watch);
  document.addEventListener("DOMContentLoaded", window.explainerCharts);
  window.explainerCharts();
})
