// The graph. Only what is in view is drawn, and with less detail from afar.

class GraphView extends Surface {
  static MARGIN = 24;
  /** Below this scale, text could not be read. */
  static LEGIBLE = 0.45;
  static COMFORTABLE = 0.9;

  constructor() {
    super(byId("graph"), byId("graph-tools"));
    const margins = 2 * GraphView.MARGIN;
    this.size = layOut(this.width - margins, this.height - margins);
    this.slowest = greatest(summary.steps, (step) => step.seconds) || 1;
    this.fit();
  }

  get fittingScale() {
    const margins = 2 * GraphView.MARGIN;
    return Math.min(1, (this.width - margins) / this.size.width, (this.height - margins) / this.size.height);
  }
  centre(x, y) {
    this.x = this.width / 2 - x * this.scale;
    this.y = this.height / 2 - y * this.scale;
  }
  fit() {
    this.scale = this.fittingScale;
    this.centre(this.size.width / 2, this.size.height / 2);
  }
  pan(dx, dy) {
    this.x += dx;
    this.y += dy;
  }
  zoom(factor, x, y) {
    const scale = Math.max(this.fittingScale / 2, Math.min(2, this.scale * factor));
    this.x = x - ((x - this.x) * scale) / this.scale;
    this.y = y - ((y - this.y) * scale) / this.scale;
    this.scale = scale;
  }
  get visible() {
    const [left, top] = [-this.x / this.scale, -this.y / this.scale];
    return { left, top, right: left + this.width / this.scale, bottom: top + this.height / this.scale };
  }
  reveal(box) {
    const { left, top, right, bottom } = this.visible;
    const isInside = box.x > left && box.x + BOX.width < right && box.y > top && box.y + BOX.height < bottom;
    if (isInside && this.scale >= GraphView.COMFORTABLE) return;
    this.scale = Math.max(this.scale, GraphView.COMFORTABLE);
    this.centre(box.x + BOX.width / 2, box.y + BOX.height / 2);
  }
  boxAt(x, y) {
    [x, y] = [(x - this.x) / this.scale, (y - this.y) / this.scale];
    return boxes.find((box) => x >= box.x && x <= box.x + BOX.width && y >= box.y && y <= box.y + BOX.height);
  }

  draw(context, colours) {
    const { left, top, right, bottom } = this.visible;
    const shown = boxes.filter(
      (box) => box.x < right && box.x + BOX.width > left && box.y < bottom && box.y + BOX.height > top,
    );
    context.translate(this.x, this.y);
    context.scale(this.scale, this.scale);
    this.drawEdges(context, colours, shown);
    for (const box of shown) {
      context.globalAlpha = selection.matches(box) ? 1 : 0.18;
      const hue = box.step ? colours[hueOf(box.step.backend)] : colours.edge;
      if (this.scale >= GraphView.LEGIBLE) this.drawBox(context, colours, box, hue);
      else this.drawDistantBox(context, colours, box, hue);
    }
    context.globalAlpha = 1;
    // These stay large enough to be found from afar.
    const found = selection.query ? shown.filter((box) => selection.matches(box)) : [];
    if (found.length < shown.length / 4) for (const box of found) this.ring(context, box, colours.faint);
    for (const box of shown) if (box.isSuspect) this.ring(context, box, colours.alert);
    if (selection.box) this.ring(context, selection.box, colours.ink);
  }

  ring(context, box, colour) {
    const gap = Math.max(4, 2 / this.scale);
    context.strokeStyle = colour;
    context.lineWidth = 2 / Math.min(1, this.scale);
    context.strokeRect(box.x - gap, box.y - gap, BOX.width + 2 * gap, BOX.height + 2 * gap);
  }

  drawEdges(context, colours, shown) {
    const stroke = (colour, width, edges) => {
      context.strokeStyle = colour;
      context.lineWidth = width / Math.min(1, 2 * this.scale);
      for (const [from, to] of edges) {
        context.beginPath();
        this.traceEdge(context, from, to);
        context.stroke();
      }
    };
    const edgesOf = (box) => [...box.sources.map((from) => [from, box]), ...box.readers.map((to) => [box, to])];
    // Beyond so many, they would only be a grey haze, and a slow one.
    const mostEdges = 4000;
    const inView = new Set(shown);
    const edges = shown.length > mostEdges ? [] : shown.flatMap(edgesOf);
    const once = [...new Map(edges.map((edge) => [`${edge[0].turn} ${edge[1].turn}`, edge])).values()];
    const isFar = ([from, to]) => Math.abs(from.column - to.column) > 1;
    const wanted = once.filter((edge) => !isFar(edge) || edge.every((box) => inView.has(box)) || once.length < 500);
    stroke(colours.rule, 1.2, wanted.filter(isFar).slice(0, mostEdges));
    stroke(colours.edge, 1.2, wanted.filter((edge) => !isFar(edge)).slice(0, mostEdges));
    if (selection.box) stroke(colours.ink, 2, edgesOf(selection.box).slice(0, mostEdges));
  }

  traceEdge(context, from, to) {
    const [x0, y0] = [from.x + BOX.width / 2, from.y + BOX.height];
    const [x1, y1] = [to.x + BOX.width / 2, to.y];
    const bend = (BOX.down - BOX.height) / 2;
    context.moveTo(x0, y0);
    if (from.column === to.column && to.y - from.y === BOX.down) {
      context.bezierCurveTo(x0, y0 + bend, x1, y1 - bend, x1, y1);
    } else {
      // Round the boxes between, by a lane of the gutter; across columns, over their tops.
      const lane = 10 + (from.turn % 5) * 8;
      const isBelow = from.column === to.column && to.line > from.line;
      const passed = isBelow ? from.rowEnds.slice(from.line + 1, to.line) : [from.columnRight];
      const out = Math.max(...passed) + lane;
      const corners = [[x0, y0 + bend], [out, y0 + bend]];
      const isNear = to.column === from.column || to.column === from.column + 1;
      const into = isNear ? out : to.columnLeft - lane;
      if (!isNear) corners.push([out, -bend - lane / 4], [into, -bend - lane / 4]);
      corners.push([into, y1 - bend], [x1, y1 - bend], [x1, y1]);
      for (let i = 0; i + 1 < corners.length; ++i) context.arcTo(...corners[i], ...corners[i + 1], 6);
      context.lineTo(x1, y1);
    }
    context.moveTo(x1 - 3.5, y1 - 5);
    context.lineTo(x1, y1);
    context.lineTo(x1 + 3.5, y1 - 5);
  }

  drawDistantBox(context, colours, box, hue) {
    if (box.step?.overhead) context.globalAlpha *= 0.4;
    context.fillStyle = hue;
    context.fillRect(box.x, box.y, BOX.width, BOX.height);
    if (!box.isFallback) return;
    context.fillStyle = colours.ink;
    context.fillRect(box.x + BOX.width - BOX.height, box.y, BOX.height, BOX.height);
  }

  drawBox(context, colours, box, hue) {
    const { x, y, step } = box;
    const alpha = context.globalAlpha;
    context.beginPath();
    context.roundRect(x, y, BOX.width, BOX.height, step ? 4 : BOX.height / 2);
    context.fillStyle = colours.paper;
    context.fill();
    context.fillStyle = context.strokeStyle = hue;
    context.globalAlpha = alpha * (step && !step.overhead ? 0.2 : 0);
    context.fill();
    context.globalAlpha = alpha;
    context.lineWidth = 2;
    context.setLineDash(step?.overhead ? [5, 3] : []);
    context.stroke();
    context.setLineDash([]);
    if (step) context.fillRect(x, y + BOX.height - 4, (BOX.width * step.seconds) / this.slowest, 4);

    const room = BOX.width - (step ? 14 : 32);
    const marks = (box.isFallback ? "■ " : "") + (box.isSuspect ? "! " : "");
    box.label ??= marks + fitted(context, box.name, room - context.measureText(marks).width);
    const time = step ? duration(step.seconds) : "";
    box.note ??= step ? fitted(context, `${step.kernel} · ${step.backend}`, room - 54) : box.port;
    context.fillStyle = colours.ink;
    context.fillText(box.label, x + (BOX.width - room) / 2, y + 13);
    context.fillStyle = colours.faint;
    context.fillText(box.note, x + (BOX.width - room) / 2, y + 29);
    context.textAlign = "right";
    context.fillText(time, x + BOX.width - 7, y + 29);
    context.textAlign = "left";
  }
}
