// The box in the top bar: `/` or Ctrl-K opens it, arrows choose, Enter goes and Escape leaves.
const box = document.getElementById("jump");

document.addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("input, textarea, select");
  const isCalled = event.key === "k" ? event.ctrlKey || event.metaKey : event.key === "/" && !isTyping;
  if (!box || !isCalled) return;
  event.preventDefault();
  box.focus();
  box.select();
});

box?.form.addEventListener("keydown", (event) => {
  const stops = [box, ...box.form.querySelectorAll("a")];
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) {
    event.preventDefault();
    stops.at((stops.indexOf(event.target) + step) % stops.length).focus();
  } else if (event.key === "Escape") {
    event.target.blur();
  }
});

// Safari gives a clicked link no focus, so the list would close under the pointer.
box?.form.addEventListener("mousedown", (event) => event.target.closest("a") && event.preventDefault());
