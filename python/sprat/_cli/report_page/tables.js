// The columns of each table.

const textColumn = (title, value, width) => ({ title, value, width });
/** The end of a name tells most, so a long one loses its start. */
const nameColumn = (title, value, width) => ({
  ...textColumn(title, value, width),
  show: (row) => element("div", { className: "name" }, element("bdi", { dir: "ltr" }, value(row) ?? "")),
});

function figureColumn(title, value, format, width = 78) {
  return { title, value, width, isFigure: true, show: (row) => format(value(row), row) };
}

const timeColumns = [
  figureColumn("time", (row) => row.seconds, (seconds, row) => (row.is_equal_share ? "~" : "") + duration(seconds), 86),
  figureColumn("share", (row) => row.seconds, shareOfRun, 70),
];
const backendColumn = {
  ...textColumn("on", (row) => row.backend, 92),
  show: (row) => row.backend && swatched(hueOf(row.backend), row.backend),
};
const costColumns = [
  ...timeColumns,
  figureColumn("rate", (row) => parseFloat(rate(row)) || null, (_, row) => rate(row), 122),
  figureColumn("of limit", (row) => row.share_of_limit, (_, row) => shareOfLimit(row), 84),
  backendColumn,
];

function addTimeTables() {
  const operator = textColumn("operator", (row) => row.operator);
  const nodes = figureColumn("nodes", (row) => row.nodes, String);
  new WindowedTable(byId("operators"), "By operator", summary.operators, [operator, nodes, ...costColumns]);

  const kind = textColumn("kind", (row) => row.kind, 180);
  const slowest = nameColumn("the slowest is for", (row) => row.slowest);
  new WindowedTable(byId("overhead"), "Overhead", summary.overhead, [kind, slowest, ...costColumns], {
    boxOf: (row) =>
      stepBoxes.find(({ step }) => step.overhead === row.kind && step.name === row.slowest),
  });

  const kernel = (row) => (row.fused_into === null ? row.kernels.join(", ") : `fused into ${row.fused_into}`);
  const nodeColumns = [nameColumn("node", (row) => row.node), { ...operator, width: 110 }];
  nodeColumns.push(textColumn("kernel", kernel, 130), ...costColumns);
  new WindowedTable(byId("nodes"), "By node", summary.nodes, nodeColumns, {
    textOf: (row) => [row.node, row.operator, ...row.kernels].join("\n"),
    boxOf: (row) => boxes[row.steps[0]],
  });

  const partColumns = [
    textColumn("part", (row) => row.number),
    figureColumn("steps", (row) => row.steps, String, 70),
    figureColumn("calls", (row) => row.calls, String, 64),
    figureColumn("in", (row) => row.bytes_in, byteSize),
    figureColumn("out", (row) => row.bytes_out, byteSize),
    figureColumn("crossing", (row) => row.crossing_seconds, (seconds) => (seconds ? duration(seconds) : ""), 90),
  ];
  const firstOfPart = new Map([...stepBoxes].reverse().map((box) => [box.step.part, box]));
  new WindowedTable(byId("parts"), "By part", summary.parts, [...partColumns, ...costColumns], {
    boxOf: (row) => firstOfPart.get(row.number),
  });
}

function addFallbackTable() {
  if (!summary.fallbacks?.length) {
    byId("fallbacks-section").hidden = true;
    return;
  }
  const columns = [
    textColumn("refused by", (row) => row.refused_by, 104),
    textColumn("reason", (row) => row.reason),
    nameColumn("first node", (row) => row.nodes[0], 200),
    figureColumn("nodes", (row) => row.nodes.length, String, 70),
    ...timeColumns,
    backendColumn,
  ];
  new WindowedTable(byId("fallbacks"), "Fallbacks", summary.fallbacks, columns, {
    textOf: (row) => [row.reason, ...row.nodes].join("\n"),
    boxOf: (row) => boxes[row.steps[0]],
  });
}

function addLayerTable() {
  const columns = [
    figureColumn("#", (row) => row.number, String, 60),
    nameColumn("node", (row) => row.node),
    textColumn("operator", (row) => row.operator, 130),
    nameColumn("tensor", (row) => row.tensor),
    figureColumn("own", (row) => row.own, errorText, 86),
    figureColumn("in all", (row) => row.total, errorText, 86),
    figureColumn(
      "suspect",
      (row) => Number(row.is_suspect),
      (isSuspect) => (isSuspect ? element("span", { className: "alert" }, "◆ yes") : ""),
      86,
    ),
  ];
  const suspectsFirst = [...layers].sort((a, b) => b.is_suspect - a.is_suspect);
  new WindowedTable(byId("layers"), "Error by layer", suspectsFirst, columns, {
    textOf: (row) => [row.node, row.operator, row.tensor].join("\n"),
    boxOf: (row) => row.box,
  });
}
