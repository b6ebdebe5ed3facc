// A heatmap is one stop for Tab, and the arrow keys move within it. It opens at its latest column.
const map = document.querySelector(".heatmap");
const rows = [...(map?.querySelectorAll("tbody tr") ?? [])].map((row) => [...row.querySelectorAll("a")]);
const STEPS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

for (const link of rows.flat().slice(1)) link.tabIndex = -1;
map?.scrollTo({ left: map.scrollWidth });

map?.addEventListener("keydown", (event) => {
  const row = rows.findIndex((links) => links.includes(event.target));
  if (row < 0 || !STEPS[event.key]) return;
  const [down, right] = STEPS[event.key];
  const next = rows[row + down]?.[rows[row].indexOf(event.target) + right];
  if (!next) return;
  event.preventDefault();
  event.target.tabIndex = -1;
  next.tabIndex = 0;
  next.focus();
});
