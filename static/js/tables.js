// A phone has no room for a table's header, so each cell takes its column's name with it.
const isStatus = (cell) => cell.querySelector(".status") && !cell.matches(".wide");
const isBlank = (cell) => !cell.querySelector("svg, input") && ["", "–"].includes(cell.textContent.trim());

// What the row is about: its wide cell if that comes early, or else the first that names something.
function mainOf(cells) {
  const wide = cells.slice(0, 2).find((cell) => cell.matches(".wide"));
  return wide ?? cells.find((cell) => !isStatus(cell) && !cell.matches(".number"));
}

function label() {
  for (const row of document.querySelectorAll("table:not(.matrix) > tbody > tr")) {
    const headers = row.closest("table").tHead?.rows[0].cells;
    const cells = [...row.cells];
    const main = mainOf(cells);
    for (const [place, cell] of cells.entries()) {
      const name = headers?.length === cells.length && headers[place].textContent.trim();
      if (cell === main) cell.dataset.part = "main";
      else if (isBlank(cell)) cell.dataset.part = "blank";
      else if (name && name !== "When" && !isStatus(cell)) cell.dataset.label = name;
    }
  }
}

label();
document.addEventListener("htmx:afterSwap", label);
