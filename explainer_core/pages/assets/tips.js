// Tooltips for the mark nearest to the pointer, so that a curve answers anywhere, and to a tap.
const REACH = 24;
const tip = Object.assign(document.createElement("div"), { className: "explainer-tip", popover: "manual" });
const ring = document.createElementNS("http://www.w3.org/2000/svg", "circle");
for (const [name, value] of Object.entries({ r: 4.5, fill: "none", stroke: "currentColor", "pointer-events": "none" })) {
  ring.setAttribute(name, value);
}

function hideTip() {
  tip.remove();
  ring.remove();
}

function* answering(mark, left, top) {
  for (const item of mark.items ?? []) {
    if (mark.marktype === "group") {
      for (const inner of item.items ?? []) yield* answering(inner, left + (item.x ?? 0), top + (item.y ?? 0));
    } else if (item.tooltip != null && item.tooltip !== "") {
      const isCurve = ["line", "area", "trail"].includes(mark.marktype);
      const { x1, x2, y1, y2 } = isCurve ? { x1: item.x, x2: item.x, y1: item.y, y2: item.y } : item.bounds;
      const isPoint = isCurve || mark.marktype === "symbol";
      yield { item, isCurve, isPoint, x1: x1 + left, x2: x2 + left, y1: y1 + top, y2: y2 + top };
    }
  }
}

function nearest(view, x, y, under) {
  let best;
  for (const found of answering(view.scenegraph().root, 0, 0)) {
    if (found.item === under && !found.isCurve) return found;
    const across = Math.max(found.x1 - x, 0, x - found.x2);
    const up = Math.max(found.y1 - y, 0, y - found.y2);
    // Along a curve, the place on the x axis is what is asked about.
    const distance = Math.hypot(across, found.isCurve ? up / 4 : up);
    if ((found.isCurve || distance <= REACH) && distance < (best?.distance ?? Infinity)) best = { ...found, distance };
  }
  return best;
}

function showTip(event, view, svg) {
  const frame = svg.querySelector("g");
  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(frame.getScreenCTM().inverse());
  const found = nearest(view, x, y, event.target.__data__);
  if (!found) return hideTip();
  const value = found.item.tooltip;
  const lines = typeof value === "object" ? Object.entries(value) : [[value]];
  tip.textContent = lines.map((line) => line.filter((part) => String(part).trim()).join(": ")).join("\n");
  ring.setAttribute("cx", (found.x1 + found.x2) / 2);
  ring.setAttribute("cy", (found.y1 + found.y2) / 2);
  if (!found.isPoint) ring.remove();
  else if (ring.parentNode !== frame) frame.append(ring);
  // Inside the chart it goes when that does, and as a popover it is above any dialog.
  if (tip.parentNode !== svg.parentNode) svg.after(tip);
  tip.togglePopover?.(true);
  const right = document.documentElement.clientWidth - tip.offsetWidth - 4;
  const below = event.pointerType !== "touch" && event.clientY + tip.offsetHeight + 18 < innerHeight;
  tip.style.left = Math.max(0, Math.min(event.clientX + 12, right)) + "px";
  tip.style.top = Math.max(0, event.clientY + (below ? 14 : -tip.offsetHeight - 20)) + "px";
}

function answerPointer(view, svg) {
  for (const name of ["pointermove", "pointerdown"]) svg.addEventListener(name, (event) => showTip(event, view, svg));
  svg.addEventListener("pointerleave", (event) => event.pointerType === "touch" || hideTip());
}

for (const name of ["pointerdown", "pointercancel", "scroll", "beforeprint"]) addEventListener(name, hideTip, true);
addEventListener("keydown", (event) => event.key === "Escape" && hideTip());
