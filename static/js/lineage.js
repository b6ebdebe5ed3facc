// Pans and zooms the graph, and keeps the view steady while htmx swaps it.
const LEGIBLE = 0.7;
const camera = { x: 0, y: 0, scale: 1 }; // The graph's point at the top left, and pixels a unit.
const pointers = new Map();
let kept = null;
let hasDragged = false;

const graph = () => document.querySelector("svg.graph");
const corner = (card) => ({ x: card.x.baseVal.value, y: card.y.baseVal.value });

function show() {
  const { width, height } = graph().getBoundingClientRect();
  graph().setAttribute("viewBox", `${camera.x} ${camera.y} ${width / camera.scale} ${height / camera.scale}`);
}

// The whole graph if it is legible so; else as much as fits around the focus.
function fit(smallest) {
  const [x, y, width, height] = graph().dataset.box.split(" ").map(Number);
  const frame = graph().getBoundingClientRect();
  const focus = corner(document.getElementById(graph().dataset.focus));
  camera.scale = Math.max(smallest, Math.min(1, frame.width / width, frame.height / height));
  const place = (start, size, room, wanted) =>
    size <= room ? start - (room - size) / 2 : Math.min(Math.max(wanted - room / 2, start), start + size - room);
  camera.x = place(x, width, frame.width / camera.scale, focus.x + 158);
  camera.y = place(y, height, frame.height / camera.scale, focus.y + 36);
  show();
}

function zoom(factor, at) {
  const frame = graph().getBoundingClientRect();
  const [x, y] = at ? [at.clientX - frame.left, at.clientY - frame.top] : [frame.width / 2, frame.height / 2];
  const scale = Math.min(2, Math.max(0.03, camera.scale * factor));
  camera.x += x / camera.scale - x / scale;
  camera.y += y / camera.scale - y / scale;
  camera.scale = scale;
  show();
}

function pan(x, y) {
  camera.x -= x / camera.scale;
  camera.y -= y / camera.scale;
  show();
}

document.addEventListener("wheel", (event) => {
  if (!event.target.closest("svg.graph")) return;
  event.preventDefault();
  if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) pan(-event.deltaX, 0);
  else zoom(Math.exp(-event.deltaY * (event.ctrlKey ? 0.01 : 0.002)), event);
}, { passive: false });

document.addEventListener("pointerdown", (event) => {
  hasDragged = false;
  if (event.button === 0 && event.target.closest("svg.graph")) pointers.set(event.pointerId, event);
});

document.addEventListener("pointermove", (event) => {
  const last = pointers.get(event.pointerId);
  const apart = (one, other) => Math.hypot(one.clientX - other.clientX, one.clientY - other.clientY);
  if (!last || (!hasDragged && apart(event, last) < 4)) return;
  hasDragged = true;
  graph().toggleAttribute("data-panning", true);
  const other = [...pointers.values()].find((each) => each.pointerId !== event.pointerId);
  if (other) zoom(apart(event, other) / apart(last, other), other);
  else pan(event.clientX - last.clientX, event.clientY - last.clientY);
  pointers.set(event.pointerId, event);
});

for (const ending of ["pointerup", "pointercancel"]) {
  document.addEventListener(ending, (event) => {
    pointers.delete(event.pointerId);
    graph()?.removeAttribute("data-panning");
  });
}

document.addEventListener("dragstart", (event) => pointers.size && event.preventDefault());

document.addEventListener("click", (event) => {
  if (hasDragged && event.detail) {
    event.preventDefault();
    event.stopPropagation();
    return;
  }
  const how = event.target.closest("[data-zoom]")?.dataset.zoom;
  if (how) return how === "fit" ? fit(0) : zoom(Number(how));
  const link = event.target.closest("svg.graph a[id]");
  const card = link && (document.getElementById(link.dataset.keeps) ?? link.closest("foreignObject"));
  kept = card && { id: card.id, ...corner(card) };
}, true);

// Tabbing to a card brings it into view.
document.addEventListener("focusin", (event) => {
  if (!event.target.matches("svg.graph a:focus-visible")) return;
  const frame = graph().getBoundingClientRect();
  const box = event.target.getBoundingClientRect();
  const into = (start, end, low, high) => Math.max(0, low + 24 - start) - Math.max(0, end - high + 24);
  pan(into(box.left, box.right, frame.left, frame.right), into(box.top, box.bottom, frame.top, frame.bottom));
});

document.addEventListener("htmx:afterSettle", () => {
  const card = kept && document.getElementById(kept.id);
  if (card) {
    camera.x += corner(card).x - kept.x;
    camera.y += corner(card).y - kept.y;
    show();
  } else if (graph()) fit(LEGIBLE);
  kept = null;
});

addEventListener("resize", () => graph() && show());
if (graph()) fit(LEGIBLE);
