document.addEventListener("click", async (event) => {
  const button = event.target.closest("[data-copy]");
  if (!button) return;
  const source = button.closest(".card").querySelector("pre");
  getSelection().selectAllChildren(source);
  if (!navigator.clipboard) return; // Plain HTTP beyond loopback: the text is at least selected.
  await navigator.clipboard.writeText(source.textContent);
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = "Copy"), 1500);
});

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-submits]")) target.form.requestSubmit();
});

// A filter left empty stays out of the URL.
document.addEventListener("formdata", ({ target, formData }) => {
  if (!target.matches(".filters, :has(.filters)")) return;
  for (const [name, value] of [...formData]) if (!value) formData.delete(name);
});

// A long list of choices gets a box that narrows it. What is ticked stays in view.
for (const choices of document.querySelectorAll("fieldset.field > div:has(> :nth-child(30))")) {
  const box = document.createElement("input");
  Object.assign(box, { type: "search", placeholder: "Find", ariaLabel: "Find a choice" });
  box.addEventListener("keydown", (event) => event.key === "Enter" && event.preventDefault());
  box.addEventListener("input", () => {
    const wanted = box.value.trim().toLowerCase();
    for (const each of choices.children) {
      each.hidden = !each.textContent.toLowerCase().includes(wanted) && !each.querySelector(":checked");
    }
  });
  choices.before(box);
}

// Whatever scrolls must be in reach of the keyboard.
function reachScrollers() {
  for (const each of document.querySelectorAll("pre, .card")) {
    if (each.scrollWidth > each.clientWidth || each.scrollHeight > each.clientHeight) each.tabIndex = 0;
  }
}
reachScrollers();
for (const name of ["resize", "toggle", "htmx:afterSettle"]) addEventListener(name, reachScrollers, true);

for (const log of document.querySelectorAll("[data-tail]")) log.scrollTop = log.scrollHeight;

// In a low window the sidebar scrolls, and its current entry may lie behind its footer.
const sidebar = document.getElementById("sidebar");
function showCurrentEntry() {
  const current = sidebar.querySelector(":scope > [aria-current]");
  if (current) sidebar.scrollTop = current.offsetTop - sidebar.clientHeight / 2;
}
if (sidebar) showCurrentEntry();
sidebar?.addEventListener("toggle", showCurrentEntry);
