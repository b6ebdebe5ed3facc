// When a refresh fails, says so and stops showing the old statuses.
const notice = document.getElementById("refresh-failed");
let updatedAt = new Date();

document.addEventListener("htmx:afterRequest", ({ detail }) => {
  if (detail.successful) updatedAt = new Date();
  else if (detail.xhr.status === 0 && !detail.elt.matches("[data-polls]")) return; // Superseded.
  const time = updatedAt.toLocaleTimeString("en-GB", { timeStyle: "short" });
  notice.textContent = `Not updated since ${time}. We can't confirm this right now.`;
  notice.hidden = Boolean(detail.successful);
  document.body.toggleAttribute("data-stale", !detail.successful);
});

// A page restored by Back may be hours old.
addEventListener("pageshow", (event) => event.persisted && location.reload());
