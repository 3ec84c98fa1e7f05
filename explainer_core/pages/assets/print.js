// A print waits for no promise, so the charts that are not yet drawn are sketched at once.
let interpreter;
// Vega-Embed shows its interpreter, which stands in for eval, only to the views that it makes.
if (vega) {
  const viewClass = class extends vega.View {
    constructor(runtime, options) {
      super(runtime, options);
      interpreter = options.expr;
    }
  };
  vegaEmbed(document.createElement("div"), {}, { ...OPTIONS, mode: "vega", viewClass }).then(({ view }) => view.finalize());
}

function sketch(chart, width) {
  const { spec, patch } = fitted(sourceOf(chart), width);
  const runtime = vega.parse(patch(vegaLite.compile(spec).spec), null, { ast: true });
  const view = new vega.View(runtime, { expr: interpreter, renderer: "none" }).run();
  const scene = view.scenegraph().root;
  const { x1, y1, x2, y2 } = scene.bounds;
  const holder = document.createElement("div");
  new vega.SVGRenderer().initialize(holder, x2 - x1 + 4, y2 - y1 + 4, [2 - x1, 2 - y1]).render(scene);
  chart.querySelector(".explainer-canvas").replaceChildren(holder);
  view.finalize();
}

addEventListener("beforeprint", () => {
  for (const [chart, { state }] of charts) {
    try {
      const width = chart.clientWidth || (chart.closest(".explainer-wide") ? 620 : 320);
      if (state === "waiting") (interpreter ? sketch : draw)(chart, width);
    } catch (error) {
      console.error(error);
    }
  }
});
