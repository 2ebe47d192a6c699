// Each layer's error, in the model's order, on a logarithmic scale.

class ErrorChart extends Strip {
  static TOP = 34;

  constructor() {
    super(byId("error-chart"), byId("error-tools"), layers.length, 8);
    const finite = layers.flatMap((layer) => [layer.own, layer.total]).filter((e) => e > 0 && e < Infinity);
    // Always down to float32's rounding, so that noise looks as small as it is.
    this.lowest = -8;
    this.highest = Math.max(-3, Math.ceil(Math.log10(greatest(finite, (error) => error))));
    byId("error-legend").append(
      swatched("ink", "its own, from exact inputs"),
      swatched("edge", "with what it inherits"),
      element("span", { className: "alert" }, "◆ suspect"),
    );
  }

  yOf(error) {
    if (error === Infinity) return 12;
    const share = Math.max(0, Math.log10(error) - this.lowest) / (this.highest - this.lowest);
    return this.height - 12 - share * (this.height - 12 - ErrorChart.TOP);
  }
  reveal(box) {
    if (box.layers.length) this.bringIntoView(box.layers[0].number - 0.5);
  }
  boxAt(x) {
    return layers[Math.floor(this.positionAt(x))]?.box;
  }

  draw(context, colours) {
    const line = (error, label) => {
      context.fillStyle = colours.faint;
      context.fillText(label, 8, this.yOf(error));
      context.fillStyle = colours.rule;
      context.fillRect(Strip.LEFT, this.yOf(error), this.width, 1);
    };
    line(Infinity, "not finite");
    const step = Math.ceil((this.highest - this.lowest) / 6);
    for (let power = this.lowest; power <= this.highest; power += step)
      line(10 ** power, `1e${power}${power === this.lowest ? " or less" : ""}`);
    this.clipToPlot(context);

    const [origin, scale, bottom] = [this.xOf(0), this.scale, this.yOf(0)];
    const shown = layers.slice(Math.floor(this.start), Math.ceil(this.start + this.span));
    const xOf = (layer) => origin + (layer.number - 0.5) * scale;
    const width = Math.max(1, Math.min(24, scale * 0.8));
    for (const layer of shown) {
      context.fillStyle = layer.box && layer.box === selection.box ? colours.cpu : colours.edge;
      if (layer.total !== null) context.fillRect(xOf(layer) - width / 2, bottom, width, this.yOf(layer.total) - bottom);
    }
    context.fillStyle = colours.ink;
    const radius = Math.max(1, Math.min(3.5, scale / 2));
    for (const layer of shown.filter(({ own }) => own !== null)) {
      context.fillRect(xOf(layer) - radius, this.yOf(layer.own) - radius, 2 * radius, 2 * radius);
    }
    context.fillStyle = colours.alert;
    for (const layer of shown.filter((each) => each.is_suspect)) {
      const [x, y] = [xOf(layer), this.yOf(layer.own ?? layer.total ?? 0)];
      context.beginPath();
      for (const [dx, dy] of [[0, -8], [8, 0], [0, 8], [-8, 0]]) context.lineTo(x + dx, y + dy);
      context.fill();
    }
  }
}
