// When each step ran, and below it, on the same axis, the memory in use.

const events = data.events.map(([what, start, length, arena, device]) => {
  const box = typeof what === "number" ? boxes[what] : null;
  const event = { box, lane: box?.step.backend ?? what, start, end: start + length, arena, device };
  if (box) box.event ??= event;
  return event;
});
const stepEvents = events.filter((event) => event.box);
// Its memory stays in use until the next one starts.
stepEvents.forEach((event, index) => (event.next = stepEvents[index + 1]?.start ?? event.end));

class TimelineView extends Strip {
  static AXIS = 24;
  static LANE = 22;
  static CHART = 76;

  constructor() {
    const end = data.hasAllEvents ? summary.run_seconds * 1e9 : greatest(stepEvents, (event) => event.end);
    super(byId("timeline"), byId("timeline-tools"), end, 200);
    this.lanes = [...new Set([...stepEvents, ...events].map((event) => event.lane))];
    this.charts = [
      { key: "arena", label: "arena" },
      { key: "device", label: "device memory" },
    ]
      .map((chart) => ({ ...chart, peak: greatest(stepEvents, (event) => event[chart.key]) }))
      .filter((chart) => chart.peak > 0 || chart.key === "arena");
    this.chartsTop = this.topOfLane(this.lanes.length) + 8;
    this.canvas.style.height = `${this.chartsTop + this.charts.length * TimelineView.CHART}px`;
    byId("memory").textContent = this.description();
  }

  description() {
    const peaks = this.charts.filter((chart) => chart.peak > 0).map(({ key, label, peak }) => {
      const { box } = stepEvents.find((event) => event[key] === peak);
      return `Use of ${key === "arena" ? "the " : ""}${label} peaks at ${byteSize(peak)}, in “${box.name}”.`;
    });
    const cut = data.hasAllEvents ? [] : [`The timeline ends after ${counted(events.length, "event")}.`];
    const size = `The arena has ${byteSize(data.arenaBytes)}; weights, inputs and outputs lie outside it.`;
    return [size, ...peaks, ...cut].join(" ");
  }

  topOfLane(index) {
    return TimelineView.AXIS + index * TimelineView.LANE;
  }
  reveal(box) {
    if (box.event) this.bringIntoView(box.event.start);
  }
  boxAt(x, y) {
    const [time, slack] = [this.positionAt(x), 2 / this.scale];
    const lane = this.lanes[Math.floor((y - TimelineView.AXIS) / TimelineView.LANE)];
    const near = stepEvents.filter(
      (event) => (!lane || event.lane === lane) && time > event.start - slack && time < event.end + slack,
    );
    return (near.find((event) => time >= event.start && time <= event.end) ?? near[0])?.box;
  }

  draw(context, colours) {
    context.fillStyle = colours.faint;
    this.lanes.forEach((lane, index) =>
      context.fillText(lane, 8, this.topOfLane(index) + 10, 116),
    );
    this.charts.forEach(({ label, peak }, index) => {
      const top = this.chartsTop + index * TimelineView.CHART;
      context.fillText(label, 8, top + 24);
      context.fillText(`0 to ${byteSize(peak)}`, 8, top + 40);
    });
    this.clipToPlot(context);
    this.drawAxis(context, colours);
    const shown = events.filter((event) => event.end >= this.start && event.start <= this.start + this.span);
    this.drawEvents(context, colours, shown);
    const steps = shown.filter((event) => event.box);
    this.charts.forEach((chart, index) => this.drawChart(context, colours, chart, index));
    context.strokeStyle = colours.ink;
    for (const event of steps.filter(({ box }) => box === selection.box).slice(0, 1000)) {
      const [x, width] = [this.xOf(event.start), (event.end - event.start) * this.scale];
      context.strokeRect(x - 1, TimelineView.AXIS - 2, width + 2, this.height - TimelineView.AXIS - 4);
    }
  }

  drawAxis(context, colours) {
    const least = 90 / this.scale;
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * [1, 2, 5, 10].find((factor) => factor * power >= least);
    const [unit, name] = [[1e9, "s"], [1e6, "ms"], [1e3, "us"], [1, "ns"]].find(
      ([size]) => size <= this.start + this.span || size === 1,
    );
    for (let tick = Math.ceil(this.start / step); tick * step <= this.start + this.span; ++tick) {
      const x = this.xOf(tick * step);
      context.fillStyle = colours.rule;
      context.fillRect(x, 6, 1, this.height);
      context.fillStyle = colours.faint;
      context.fillText(`${Number(((tick * step) / unit).toPrecision(9))} ${name}`, x + 4, 12);
    }
  }

  drawEvents(context, colours, shown) {
    const [origin, scale, right] = [this.xOf(0), this.scale, this.width];
    const lanes = new Map(this.lanes.map((lane, index) => [lane, { top: this.topOfLane(index), drawnTo: -1 }]));
    for (const { box, lane: name, start, end } of shown) {
      const lane = lanes.get(name);
      const x = Math.max(Strip.LEFT, Math.floor(origin + start * scale));
      const width = Math.max(1, Math.min(right, Math.floor(origin + end * scale)) - x);
      const isDimmed = selection.query && !(box && selection.matches(box));
      // Many may share a pixel. Those that were searched for are drawn even so.
      if (x + width < lane.drawnTo + 0.5 && (isDimmed || !selection.query)) continue;
      lane.drawnTo = x + width;
      context.globalAlpha = isDimmed ? 0.15 : box?.step.overhead ? 0.45 : 1;
      context.fillStyle = colours[box ? hueOf(box.step.backend) : "overhead"];
      context.fillRect(x, lane.top, width > 3 ? width - 1 : width, TimelineView.LANE - 3);
      if (!box || width < 48) continue;
      context.globalAlpha = isDimmed ? 0.3 : 1;
      context.fillStyle = box.step.overhead ? colours.ink : box.step.backend === "cpu" ? colours.paper : "#000";
      context.fillText(fitted(context, box.name, width - 8), x + 4, lane.top + 10);
    }
    context.globalAlpha = 1;
  }

  drawChart(context, colours, { key, peak }, index) {
    const bottom = this.chartsTop + (index + 1) * TimelineView.CHART - 8;
    const [origin, scale] = [this.xOf(0), this.scale];
    // The most in each column of pixels, so that no peak is lost.
    const levels = new Float64Array(Math.ceil(this.width));
    for (const event of stepEvents) {
      const last = Math.min(levels.length - 1, Math.floor(origin + event.next * scale));
      for (let x = Math.max(0, Math.floor(origin + event.start * scale)); x <= last; ++x)
        levels[x] = Math.max(levels[x], event[key]);
    }
    context.fillStyle = colours.edge;
    levels.forEach((bytes, x) => context.fillRect(x, bottom, 1, (-bytes / (peak || 1)) * (TimelineView.CHART - 14)));
    context.fillRect(0, bottom, this.width, 1);
  }
}
