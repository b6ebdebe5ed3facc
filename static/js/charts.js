// Draws each [data-chart] in the theme's colours and the viewer's time zone.
let plotly;
const HOUR = 3_600_000;

// Dates as the pages write them. Ticks a day or more apart leave out the time.
const TIME_AXIS = {
  hoverformat: "%-d %b, %H:%M",
  tickformatstops: [
    { dtickrange: [null, 86_399_999], value: "%H:%M\n%-d %b" },
    { dtickrange: [86_400_000, null], value: "%-d %b" },
  ],
};

function loadPlotly(src) {
  plotly ??= new Promise((onload, onerror) =>
    document.head.append(Object.assign(document.createElement("script"), { src, onload, onerror })),
  );
  return plotly;
}

// The variable itself would come back as light-dark(...).
function colour(token) {
  const probe = document.body.appendChild(document.createElement("span"));
  probe.style.color = `var(--${token})`;
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color;
}

// Plotly ignores zones, and shows a time as it is written.
function local(time) {
  const moment = new Date(time);
  return new Date(moment - moment.getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
}

async function draw(element) {
  const { data, layout } = JSON.parse(element.dataset.figure);
  for (const trace of data) {
    const color = colour(trace.meta.tone);
    if (trace.meta.isTimed) trace.x = trace.x.map(local);
    if (trace.fill) trace.fillcolor = color;
    trace.line = { ...trace.line, color };
    trace.marker = { ...trace.marker, color };
  }
  const axis = { gridcolor: colour("line"), zeroline: false, automargin: true, fixedrange: true, ticklabelstandoff: 6 };
  const times = data.some((trace) => trace.meta.isTimed) && TIME_AXIS;
  const moments = [...new Set(data.flatMap((trace) => trace.x))];
  // Plotly would give a lone point an axis of milliseconds.
  const around = times && moments.length === 1 && { range: [-HOUR, HOUR].map((span) => local(+new Date(moments[0]) + span)) };
  const isFew = data.every((trace) => trace.y.every((y) => Number.isInteger(y ?? 0) && Math.abs(y) < 5));
  await loadPlotly(element.dataset.chart);
  await Plotly.react(
    element,
    data,
    {
      margin: { t: 8, r: 8, b: 8, l: 8 },
      font: { family: getComputedStyle(element).fontFamily, color: colour("muted") },
      paper_bgcolor: "transparent",
      plot_bgcolor: "transparent",
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
      ...layout,
      xaxis: { ...axis, showgrid: false, ...times, ...around, ...layout.xaxis },
      yaxis: { ...axis, rangemode: "tozero", ...(isFew && { dtick: 1 }), ...layout.yaxis },
    },
    { displayModeBar: false, responsive: true },
  );
  // A point's `customdata` is the page that it stands for.
  element.removeAllListeners("plotly_click");
  element.on("plotly_click", ({ points }) => points[0].customdata && location.assign(points[0].customdata));
}

const drawAll = () => document.querySelectorAll("[data-chart]").forEach(draw);
drawAll();
document.addEventListener("htmx:afterSettle", drawAll);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);
new MutationObserver(drawAll).observe(document.documentElement, { attributeFilter: ["data-theme"] });
