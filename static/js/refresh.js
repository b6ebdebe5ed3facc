// When a refresh fails, says so and stops showing the old statuses.
const notice = document.getElementById("refresh-failed");
let updatedAt = new Date();

document.addEventListener("htmx:afterRequest", ({ detail }) => {
  if (detail.elt.id === "jump") return; // It says nothing of the page's own age.
  if (detail.successful) updatedAt = new Date();
  else if (detail.xhr.status === 0 && !detail.elt.matches("[data-polls]")) return; // Superseded.
  const time = updatedAt.toLocaleTimeString("en-GB", { timeStyle: "short" });
  notice.textContent = `Not updated since ${time}. We can't confirm this right now.`;
  notice.hidden = Boolean(detail.successful);
  document.body.toggleAttribute("data-stale", !detail.successful);
});

// A refresh replaces its region. htmx keeps the focus only of an element with an id, and no scroll.
let restore;

document.addEventListener("htmx:beforeSwap", ({ detail: { target, shouldSwap } }) => {
  if (!shouldSwap || !target.matches("[data-polls]")) return;
  const link = target.contains(document.activeElement) && document.activeElement.closest("a");
  const alike = (region) => [...region.querySelectorAll("a")].filter((a) => a.href === link.href);
  const place = link && alike(target).indexOf(link);
  const cards = [...target.querySelectorAll(".card[id]")].map((card) => [card.id, card.scrollLeft]);
  const top = scrollY;
  restore = () => {
    if (link) alike(document.getElementById(target.id))[place]?.focus({ preventScroll: true });
    for (const [id, left] of cards) document.getElementById(id)?.scrollTo({ left });
    scrollTo({ top });
  };
});
document.addEventListener("htmx:afterSwap", () => {
  restore?.();
  restore = undefined;
});

// A page restored by Back may be hours old.
addEventListener("pageshow", (event) => event.persisted && location.reload());
