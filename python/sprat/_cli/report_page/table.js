// A table that sorts and filters, and holds only the rows that are in view.

class WindowedTable {
  /** As in the style sheet. */
  static ROW = 26;
  static ROWS_HELD = 24;

  /**
   * A column has a `title` and `value(row)`, and may have `show(row)`, a `width` and `isFigure`.
   * With `textOf` the search filters the rows, and with `boxOf` they select.
   */
  constructor(holder, label, rows, columns, { textOf, boxOf } = {}) {
    Object.assign(this, { all: [...rows], columns, textOf, boxOf, active: 0 });
    this.headers = columns.map((column) => {
      const button = element("button", { onclick: () => this.sortBy(column) }, column.title);
      const header = element("th", { scope: "col", className: column.isFigure ? "figure" : "" }, button);
      if (column.width) header.style.width = `${column.width}px`;
      return header;
    });
    this.body = element("tbody");
    this.table = element("table", {}, element("thead", {}, element("tr", {}, ...this.headers)), this.body);
    this.window = element("div", { className: "window", tabIndex: 0, role: "group", ariaLabel: label }, this.table);
    this.window.onscroll = () => this.render();
    this.window.onkeydown = (event) => this.onKey(event);
    holder.append(this.window);
    if (textOf) selection.listeners.push((cause) => cause === "search" && this.filter());
    this.filter();
  }

  sortBy(column) {
    const header = this.headers[this.columns.indexOf(column)];
    const descends = header.ariaSort ? header.ariaSort === "ascending" : column.isFigure;
    for (const each of this.headers) each.ariaSort = null;
    header.ariaSort = descends ? "descending" : "ascending";
    const key = (row) => column.value(row) ?? (column.isFigure ? -1 : "");
    this.all.sort((a, b) => (descends ? -1 : 1) * ((key(a) > key(b)) - (key(a) < key(b))));
    this.filter();
  }

  filter() {
    const query = this.textOf ? selection.query : "";
    this.rows = query ? this.all.filter((row) => this.textOf(row).toLowerCase().includes(query)) : this.all;
    this.table.ariaRowCount = this.rows.length + 1;
    this.active = this.window.scrollTop = 0;
    this.render();
  }

  render() {
    const { ROW, ROWS_HELD } = WindowedTable;
    const first = Math.max(0, Math.floor(this.window.scrollTop / ROW) - 4);
    const held = this.rows.slice(first, first + ROWS_HELD);
    const across = (...text) => element("td", { colSpan: this.columns.length }, ...text);
    const spacer = (count) => {
      const cell = across();
      cell.style.height = `${count * ROW}px`;
      return element("tr", { className: "spacer", ariaHidden: "true" }, cell);
    };
    this.body.replaceChildren(
      spacer(first),
      ...held.map((row, index) => this.rowElement(row, first + index)),
      this.rows.length ? spacer(this.rows.length - first - held.length) : element("tr", {}, across("None")),
    );
  }

  rowElement(row, index) {
    const cells = this.columns.map((column) => {
      const content = (column.show ?? column.value)(row) ?? "";
      const cell = element("td", { className: column.isFigure ? "figure" : "" }, content);
      if (!column.isFigure) cell.title = cell.textContent;
      return cell;
    });
    const made = element("tr", { ariaRowIndex: index + 2, onclick: () => this.choose(index) }, ...cells);
    made.classList.toggle("link", Boolean(this.boxOf?.(row)));
    made.classList.toggle("active", index === this.active);
    return made;
  }

  choose(index) {
    this.active = index;
    const box = this.rows[index] && this.boxOf?.(this.rows[index]);
    if (box) selection.select(box);
    this.render();
  }

  onKey(event) {
    const move = { Enter: 0, ArrowUp: -1, ArrowDown: 1, PageUp: -10, PageDown: 10, Home: -Infinity, End: Infinity };
    if (event.target !== this.window || !(event.key in move)) return;
    event.preventDefault();
    const index = Math.max(0, Math.min(this.rows.length - 1, this.active + move[event.key]));
    const { ROW } = WindowedTable;
    const least = (index + 2) * ROW - this.window.clientHeight;
    this.window.scrollTop = Math.max(least, Math.min(index * ROW, this.window.scrollTop));
    this.choose(index);
  }
}
