// A canvas that the mouse, a finger and the keyboard can pan and zoom.

const surfaces = [];

/** A subclass gives draw(context, colours), pan(dx, dy), zoom(factor, x, y), fit() and boxAt(x, y). */
class Surface {
  constructor(canvas, tools) {
    this.canvas = canvas;
    surfaces.push(this);
    const button = (text, ariaLabel, onclick) => element("button", { ariaLabel, onclick }, text);
    tools.append(
      button("+", "Zoom in", () => this.zoomAtMiddle(2)),
      button("−", "Zoom out", () => this.zoomAtMiddle(0.5)),
      button("Show all", "Show all", () => this.changed(this.fit())),
    );
    new ResizeObserver(() => this.changed()).observe(canvas);
    canvas.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
    canvas.addEventListener("keydown", (event) => this.onKey(event));
    canvas.addEventListener("dblclick", (event) => this.changed(this.zoom(3, event.offsetX, event.offsetY)));
    this.followPointer();
    selection.listeners.push((cause) => {
      if (selection.box && cause !== this && cause !== "search") this.reveal?.(selection.box);
      this.changed();
    });
  }

  get width() {
    return this.canvas.clientWidth;
  }
  get height() {
    return this.canvas.clientHeight;
  }

  /** Draws once in the next frame, however often it is called. */
  changed() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      this.canvas.width = this.width * devicePixelRatio;
      this.canvas.height = this.height * devicePixelRatio;
      const context = this.canvas.getContext("2d");
      context.scale(devicePixelRatio, devicePixelRatio);
      context.font = "12px system-ui, sans-serif";
      context.textBaseline = "middle";
      const style = getComputedStyle(this.canvas);
      const names = "paper panel ink faint rule edge cpu vulkan qnn other overhead alert".split(" ");
      this.draw(context, Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--${name}`)])));
    });
  }

  zoomAtMiddle(factor) {
    this.changed(this.zoom(factor, this.width / 2, this.height / 2));
  }

  // A plain wheel scrolls the page. A pinch on a touchpad comes with ctrlKey.
  onWheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const turn = Math.max(-50, Math.min(50, event.deltaY));
    this.changed(this.zoom(Math.exp(-turn / 100), event.offsetX, event.offsetY));
  }

  onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const arrow = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    if (arrow && event.shiftKey) this.changed(this.pan(-80 * arrow[0], -80 * arrow[1]));
    else if (arrow) selection.advance(arrow[0] + arrow[1], "keys");
    else if (event.key === "+" || event.key === "=") this.zoomAtMiddle(1.5);
    else if (event.key === "-") this.zoomAtMiddle(1 / 1.5);
    else if (event.key === "0") this.changed(this.fit());
    else if (event.key === "Escape") selection.select(null, this);
    else return;
    event.preventDefault();
  }

  followPointer() {
    const longestClick = 4;
    let drag = null;
    this.canvas.onpointerdown = (event) => {
      drag = { x: event.clientX, y: event.clientY, distance: 0 };
      this.canvas.setPointerCapture(event.pointerId);
    };
    this.canvas.onpointermove = (event) => {
      if (!drag) {
        this.canvas.title = this.boxAt(event.offsetX, event.offsetY)?.name ?? "";
        return;
      }
      const [dx, dy] = [event.clientX - drag.x, event.clientY - drag.y];
      drag = { x: event.clientX, y: event.clientY, distance: drag.distance + Math.hypot(dx, dy) };
      this.changed(this.pan(dx, dy));
    };
    this.canvas.onpointerup = (event) => {
      if (drag?.distance < longestClick) selection.select(this.boxAt(event.offsetX, event.offsetY), this);
      drag = null;
    };
    this.canvas.onpointercancel = () => (drag = null);
  }
}

/** One that moves only sideways, over `extent` units, and has labels at its left. */
class Strip extends Surface {
  static LEFT = 130;

  constructor(canvas, tools, extent, narrowest) {
    super(canvas, tools);
    Object.assign(this, { extent, narrowest: Math.min(narrowest, extent) });
    this.fit();
  }

  get scale() {
    return (this.width - Strip.LEFT - 12) / this.span;
  }
  xOf(position) {
    return Strip.LEFT + (position - this.start) * this.scale;
  }
  positionAt(x) {
    return this.start + (x - Strip.LEFT) / this.scale;
  }
  show(start, span) {
    this.span = Math.max(this.narrowest, Math.min(this.extent, span));
    this.start = Math.max(0, Math.min(this.extent - this.span, start));
  }
  fit() {
    this.show(0, this.extent);
  }
  pan(dx) {
    this.show(this.start - dx / this.scale, this.span);
  }
  zoom(factor, x) {
    const fixed = this.positionAt(x);
    const span = Math.max(this.narrowest, this.span / factor);
    this.show(fixed - ((fixed - this.start) * span) / this.span, span);
  }
  bringIntoView(position) {
    if (position < this.start || position > this.start + this.span) this.show(position - this.span / 2, this.span);
  }
  clipToPlot(context) {
    context.beginPath();
    context.rect(Strip.LEFT, 0, this.width, this.height);
    context.clip();
  }
}

/** The end of a name tells most, so a long one loses its start. */
function fitted(context, text, width) {
  let kept = text.slice(-Math.ceil(width / 3));
  if (kept === text && context.measureText(text).width <= width) return text;
  for (let wide; kept && (wide = context.measureText(`…${kept}`).width) > width; )
    kept = kept.slice(Math.max(1, Math.floor(kept.length * (1 - width / wide))));
  return kept && `…${kept}`;
}
