// Fills the page in.

function showSummary() {
  byId("verdict").hidden = !data.verdict.length;
  byId("verdict").textContent = data.verdict.join("\n");
  byId("findings").append(...data.findings.map((line) => element("li", {}, line)));
  byId("limits").append(...data.limits.map((line) => element("p", {}, line)));

  const work = new Map();
  for (const row of summary.operators) work.set(row.backend, (work.get(row.backend) ?? 0) + row.seconds);
  const overhead = summary.overhead.reduce((sum, row) => sum + row.seconds, 0);
  const shares = [...work].map(([backend, seconds]) => [hueOf(backend), `work on ${backend}`, seconds]);
  for (const [hue, label, seconds] of [...shares, ["overhead", "overhead", overhead]]) {
    const bar = element("div");
    Object.assign(bar.style, { background: `var(--${hue})`, width: shareOfRun(seconds) });
    byId("shares").append(bar);
    byId("share-legend").append(swatched(hue, `${label}: ${duration(seconds)} (${shareOfRun(seconds)})`));
  }
}

function showGraphLegend() {
  const legend = byId("graph-legend");
  for (const backend of new Set(summary.steps.map((step) => step.backend)))
    legend.append(swatched(hueOf(backend), backend));
  const add = (isWanted, text, className = "") =>
    boxes.some(isWanted) && legend.append(element("span", { className }, text));
  add((box) => box.isFallback, "■ fallback");
  add((box) => box.step?.overhead, "pale or dashed: overhead");
  add((box) => box.isSuspect, "! suspect", "alert");
}

function followTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const set = (isDark) => {
    document.documentElement.classList.toggle("dark", isDark);
    for (const surface of surfaces) surface.changed();
  };
  system.onchange = () => set(system.matches);
  byId("theme").onclick = () => set(!document.documentElement.classList.contains("dark"));
  set(system.matches);
}

function followSearch() {
  const search = byId("search");
  search.oninput = () => {
    selection.search(search.value);
    const count = boxes.filter((box) => selection.matches(box)).length;
    byId("matches").value = selection.query ? `${count.toLocaleString("en")} found` : "";
  };
  search.onkeydown = (event) => {
    if (event.key === "Enter") selection.advance(event.shiftKey ? -1 : 1, "keys");
  };
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === search) return;
    event.preventDefault();
    search.focus();
  });
}

followTheme();
showSummary();
showGraphLegend();
addFallbackTable();
addTimeTables();
const graph = new GraphView();
const timeline = new TimelineView();
if (layers.length) {
  byId("no-errors").hidden = true;
  byId("error-chart").hidden = false;
  new ErrorChart();
  addLayerTable();
}
followSearch();
selection.listeners.push((cause) => cause !== "search" && showDetails());
showDetails();
