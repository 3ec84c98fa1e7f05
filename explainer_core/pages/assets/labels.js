// Fits a compiled chart's words to its width, by wrapping them where Vega would cut them short.
const LINE = 12;
const MOST_LINES = 3;
const SLANTED = 170;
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

// The names along an axis of categories, if the spec lists them and sets no labels of its own.
function namesOn(axis, spec) {
  const { type, domain } = spec.scales.find((scale) => scale.name === axis.scale);
  const isPlain = ["band", "point"].includes(type) && axis.labels !== false && !axis.encode?.labels;
  return isPlain && Array.isArray(domain) && domain.every((name) => typeof name === "string") ? domain : [];
}

function setLabels(axis, spec, lines) {
  const name = `lines_${(spec.signals ??= []).length}`;
  spec.signals.push({ name, value: lines });
  const own = `${name}[indexof(domain('${axis.scale}'), datum.value)]`;
  const dy = { signal: `(1 - length(${own})) * ${LINE / 2}` };
  axis.encode = { ...axis.encode, labels: { update: { text: { signal: own }, dy } } };
  axis.labelLineHeight = LINE;
}

function fitLabels(spec, width) {
  ruler.font = `11px ${spec.config?.font ?? "sans-serif"}`;
  const axes = spec.axes ?? [];
  const room = Math.max(110, Math.min(width * 0.46, 360));
  const mayGrow = !spec.usermeta?.keepHeight;
  let taken = 45;
  for (const axis of axes) {
    const names = namesOn(axis, spec);
    if (axis.orient === "left") axis.labelLimit = room + 10;
    if (!names.length) continue;
    if (axis.orient === "left" && spec.height > 0) {
      const fits = Math.max(1, Math.floor(spec.height / names.length / LINE));
      const lines = names.map((name) => wrap(name, room, mayGrow ? MOST_LINES : fits));
      const most = Math.max(...lines.map((label) => label.length));
      if (most > 1 && mayGrow) spec.height = Math.max(spec.height, names.length * (most * LINE + 6));
      taken = Math.max(...lines.flat().map(widthOf)) + 15;
      setLabels(axis, spec, lines);
    } else if (axis.orient === "bottom" && axis.labelAngle) {
      setLabels(axis, spec, names.map((name) => wrap(name, SLANTED, 1)));
    }
  }
  for (const axis of axes.filter((axis) => typeof axis.title === "string")) {
    const along = axis.orient === "left" ? Math.max(spec.height || 0, 150) : width - taken - 14;
    // Vega keeps text in plain objects, where a line such as "constructor" is already taken.
    const title = wrap(axis.title, along, 4).map((line) => (line in {} || /^(then|if)$/.test(line) ? line + "\u200b" : line));
    Object.assign(axis, { title, titleLimit: 0, titleLineHeight: LINE + 1 });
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
