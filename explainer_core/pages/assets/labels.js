// Fits a compiled chart's words to its width, by wrapping them where Vega would cut them short.
const LINE = 12;
const MOST_LINES = 3;
const ruler = document.createElement("canvas").getContext("2d");
const widthOf = (text) => ruler.measureText(text).width;

function fitting(letters, room) {
  let count = 1;
  while (count < letters.length && widthOf(letters.slice(0, count + 1).join("")) <= room) count++;
  return count;
}

// What still does not fit loses its middle, since like names tend to differ at their ends.
function wrap(text, room, most) {
  const letters = [...String(text)];
  if (widthOf(text) <= room) return [String(text)];
  if (most === 1) {
    const start = letters.slice(0, fitting(letters, room * 0.3));
    const end = letters.slice(-fitting([...letters].reverse(), room * 0.7 - 12));
    return [start.join("") + "…" + end.join("")];
  }
  const head = letters.slice(0, fitting(letters, room)).join("");
  const gap = /^.*× /.exec(head) ?? /^.{4,}[\s_./-]/.exec(head);
  const rest = (start) => String(text).slice(start.length);
  const line = gap && widthOf(rest(gap[0])) < room * (most - 1) ? gap[0] : head;
  return [line.trimEnd(), ...wrap(rest(line).trimStart(), room, most - 1)];
}

function fitLabels(spec, width) {
  ruler.font = `11px ${spec.config?.font ?? "sans-serif"}`;
  const axes = spec.axes ?? [];
  const room = Math.max(110, Math.min(width * 0.46, 360));
  let taken = 45;
  for (const axis of axes.filter((axis) => axis.orient === "left" && axis.labels !== false)) {
    const { type, domain } = spec.scales.find((scale) => scale.name === axis.scale);
    if (type !== "band" && type !== "point") continue;
    axis.labelLimit = room + 10;
    if (!Array.isArray(domain) || axis.encode?.labels || !(spec.height > 0)) continue;
    // Vega-Lite may write the names of a domain as expressions.
    if (domain.some((name) => typeof name !== "string")) continue;
    const fits = Math.max(1, Math.floor(spec.height / domain.length / LINE));
    const lines = domain.map((name) => wrap(name, room, spec.usermeta?.keepHeight ? fits : MOST_LINES));
    const most = Math.max(...lines.map((label) => label.length));
    taken = Math.max(...lines.flat().map(widthOf)) + 15;
    if (most > 1 && !spec.usermeta?.keepHeight) {
      spec.height = Math.max(spec.height, domain.length * (most * LINE + 6));
    }
    const name = `lines_${(spec.signals ??= []).length}`;
    spec.signals.push({ name, value: lines });
    const own = `${name}[indexof(domain('${axis.scale}'), datum.value)]`;
    const dy = { signal: `(1 - length(${own})) * ${LINE / 2}` };
    axis.encode = { ...axis.encode, labels: { update: { text: { signal: own }, dy } } };
    axis.labelLineHeight = LINE;
  }
  for (const axis of axes.filter((axis) => typeof axis.title === "string")) {
    const along = axis.orient === "left" ? Math.max(spec.height || 0, 150) : width - taken - 14;
    Object.assign(axis, { title: wrap(axis.title, along, 4), titleLimit: 0, titleLineHeight: LINE + 1 });
  }
  for (const legend of spec.legends ?? []) {
    if (legend.orient !== "bottom") continue;
    // A legend starts under the plot, so long names at the side leave it less room.
    const names = spec.scales.find((scale) => scale.name === (legend.fill ?? legend.stroke))?.domain;
    const free = width - taken - 14;
    legend.labelLimit = legend.titleLimit = free - 16;
    if (!legend.columns || !Array.isArray(names)) continue;
    const entry = Math.max(...names.map((name) => widthOf(name))) + 28;
    legend.columns = Math.max(1, Math.min(names.length, Math.floor(free / entry)));
  }
  return spec;
}
