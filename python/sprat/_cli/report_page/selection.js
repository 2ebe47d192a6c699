// The boxes of the graph, and which of them are selected and searched for.

/** The steps, then the model's inputs, then its outputs. */
const boxes = [
  ...summary.steps.map((step) => ({ name: step.overhead ? `${step.kernel} for ${step.name}` : step.name, step })),
  ...data.inputs.map((name) => ({ name, port: "input" })),
  ...data.outputs.map((name) => ({ name, port: "output" })),
].map((box) => ({ ...box, sources: [], readers: [], layers: [] }));

const stepBoxes = boxes.slice(0, summary.steps.length);
const inputBoxes = boxes.filter((box) => box.port === "input");
const outputBoxes = boxes.filter((box) => box.port === "output");
const runningOrder = [...inputBoxes, ...stepBoxes, ...outputBoxes];
runningOrder.forEach((box, turn) => (box.turn = turn));

function connect(from, to) {
  if (from === to) return;
  from.readers.push(to);
  to.sources.push(from);
}

/** By a node's name: the last step that computes it, or else one that moves data for it. */
const boxOfNode = new Map();

stepBoxes.forEach((box, index) => {
  const [sources, inputs, outputs] = data.flows[index];
  for (const input of inputs) if (inputBoxes[input]) connect(inputBoxes[input], box);
  for (const source of sources) connect(boxes[source], box);
  for (const output of outputs) if (outputBoxes[output]) connect(box, outputBoxes[output]);
  for (const name of box.step.nodes) if (!box.step.overhead || !boxOfNode.has(name)) boxOfNode.set(name, box);
});

const layers = data.layers.map((layer, index) => ({
  ...layer,
  number: index + 1,
  own: layer.own === null ? null : Number(layer.own),
  total: layer.total === null ? null : Number(layer.total),
  box: boxOfNode.get(layer.node),
}));
for (const layer of layers) layer.box?.layers.push(layer);

for (const box of boxes) {
  const { nodes = [], operators = [], kernel = "", refusals = [] } = box.step ?? {};
  box.text = [box.name, kernel, ...nodes, ...operators, ...refusals].join("\n").toLowerCase();
  box.isFallback = refusals.length > 0;
  box.isSuspect = box.layers.some((layer) => layer.is_suspect);
}

const selection = {
  box: null,
  query: "",
  /** Each is called as `listener(cause)` after any change. */
  listeners: [],

  /** `cause` is the part of the page that chose it, which need not move to show it. */
  select(box, cause = "link") {
    this.box = box ?? null;
    for (const listener of this.listeners) listener(cause);
  },
  search(query) {
    this.query = query.trim().toLowerCase();
    for (const listener of this.listeners) listener("search");
  },
  matches(box) {
    return box.text.includes(this.query);
  },
  /** Selects the next match in running order, or the one before. */
  advance(direction, cause) {
    const count = runningOrder.length;
    const from = this.box?.turn ?? (direction > 0 ? -1 : 0);
    for (let distance = 1; distance <= count; ++distance) {
      const box = runningOrder[(from + direction * distance + count) % count];
      if (this.matches(box)) return this.select(box, cause);
    }
  },
};
