// Places the boxes in rows, each below its sources. Models are long and thin, so the rows are folded into
// columns, as a newspaper's are.

const BOX = { width: 196, height: 44, across: 212, down: 62, gutter: 64 };
const MOST_ABREAST = 4;

function rowsOfBoxes() {
  // An edge against the running order is a loop's, and places nothing.
  const earlier = (box) => box.sources.filter((source) => source.turn < box.turn);
  for (const box of runningOrder) box.depth = greatest(earlier(box), (source) => source.depth + 1);
  // What only feeds one later box, as an input or a converted weight does, goes just above that.
  for (const box of [...runningOrder].reverse()) {
    const later = box.readers.filter((reader) => reader.turn > box.turn);
    if (later.length && later.length >= box.sources.length)
      box.depth = later.reduce((least, reader) => Math.min(least, reader.depth), Infinity) - 1;
  }
  const levels = [];
  for (const box of runningOrder) (levels[box.depth] ??= []).push(box);

  const rows = [];
  for (const level of levels.filter(Boolean)) {
    // Each goes under the middle of its sources, so that few edges cross.
    for (const box of level) {
      const sources = earlier(box);
      box.pull = sources.reduce((sum, source) => sum + source.seat, 0) / (sources.length || 1);
    }
    level.sort((a, b) => a.pull - b.pull);
    level.forEach((box, index) => (box.seat = index - (level.length - 1) / 2));
    for (let first = 0; first < level.length; first += MOST_ABREAST)
      rows.push(level.slice(first, first + MOST_ABREAST));
  }
  return rows;
}

function foldRows(rows, rowsPerColumn) {
  let left = 0;
  for (let first = 0; first < rows.length; first += rowsPerColumn) {
    const column = rows.slice(first, first + rowsPerColumn);
    const seats = greatest(column, (row) => row.length);
    const rowEnds = column.map((row) => left + ((seats + row.length) / 2 - 1) * BOX.across + BOX.width);
    column.forEach((row, line) =>
      row.forEach((box, seat) => {
        box.column = first / rowsPerColumn;
        Object.assign(box, { line, rowEnds, columnLeft: left });
        box.columnRight = left + (seats - 1) * BOX.across + BOX.width;
        box.x = left + (seat + (seats - row.length) / 2) * BOX.across;
        box.y = line * BOX.down;
      }),
    );
    left += seats * BOX.across + BOX.gutter;
  }
  return {
    width: left - BOX.gutter - (BOX.across - BOX.width),
    height: (Math.min(rows.length, rowsPerColumn) - 1) * BOX.down + BOX.height,
  };
}

/** Gives each box its x and y, so that the whole is largest in a view of this size, and gives its size. */
function layOut(width, height) {
  const rows = rowsOfBoxes();
  let best = { scale: 0, rowsPerColumn: 1 };
  for (let count = rows.length; count >= 1; count = Math.floor(count * 0.9)) {
    const size = foldRows(rows, count);
    const scale = Math.min(1, width / size.width, height / size.height);
    if (scale > best.scale) best = { scale, rowsPerColumn: count };
  }
  return foldRows(rows, best.rowsPerColumn);
}
