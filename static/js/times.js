// Shows dates in the viewer's time zone.
const clock = { day: "numeric", month: "short", hour: "2-digit", minute: "2-digit" };

function localise() {
  for (const element of document.querySelectorAll("time[data-style]")) {
    const moment = new Date(element.dateTime);
    element.title = moment.toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "long" });
    if (element.dataset.style !== "date") continue;
    const year = moment.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
    element.textContent = moment.toLocaleString("en-GB", { ...clock, year });
  }
}

localise();
document.addEventListener("htmx:afterSwap", localise);

// For heatmaps, whose days the server must cut.
const zone = encodeURIComponent(Intl.DateTimeFormat().resolvedOptions().timeZone);
document.cookie = `zone=${zone}; path=/; max-age=31536000; samesite=lax`;
