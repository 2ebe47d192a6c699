// The panel that describes the selected box in words.

const MOST_LISTED = 30;

function listed(title, items, show) {
  if (!items.length) return [];
  const more = items.length - MOST_LISTED;
  const rest = more > 0 ? [element("p", {}, `and ${more} more`)] : [];
  return [element("h4", {}, title), ...items.slice(0, MOST_LISTED).map(show), ...rest];
}

function linkTo(box, note = "") {
  const onclick = () => {
    selection.select(box);
    byId("details").querySelector("h3").focus(); // The button is gone, and the focus would go with it.
  };
  return element("button", { onclick }, box.name + note);
}

function factsOf(step) {
  const facts = {
    on: swatched(hueOf(step.backend), `${step.backend}, part ${step.part}`),
    kernel: step.kernel + (step.reference ? " (plain loops)" : ""),
    overhead: step.overhead,
    time: `${duration(step.seconds)} (${shareOfRun(step.seconds)})`,
    runs: step.runs > 1 && step.runs,
    data: step.bytes && byteSize(step.bytes),
    rate: rate(step),
    limit: step.bound && `${shareOfLimit(step)} of the ${step.bound} limit`,
  };
  const known = Object.entries(facts).filter(([, value]) => value);
  return element("dl", {}, ...known.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]));
}

function layerLine(layer) {
  const errors = [["own", layer.own], ["in all", layer.total]].filter(([, error]) => error !== null);
  const text = `${layer.tensor}: ${errors.map(([name, error]) => `${name} ${errorText(error)}`).join(", ")}`;
  return element("p", { className: layer.is_suspect ? "alert" : "" }, (layer.is_suspect ? "Suspect. " : "") + text);
}

function describe(box) {
  const { step } = box;
  return [
    element("h3", { tabIndex: -1 }, box.name),
    step ? factsOf(step) : element("p", {}, `An ${box.port} of the model`),
    ...listed("Why it fell back", step?.refusals ?? [], (reason) => element("p", {}, reason)),
    ...listed("Error", box.layers, layerLine),
    ...listed("Nodes", step?.nodes ?? [], (name, i) => element("p", {}, element("b", {}, step.operators[i]), " ", name)),
    ...listed("Reads", box.sources, (source) => linkTo(source)),
    ...listed("Read by", box.readers, (reader) => linkTo(reader)),
  ];
}

function overview() {
  const slowest = [...stepBoxes].sort((a, b) => b.step.seconds - a.step.seconds).slice(0, 8);
  return [
    element("h3", {}, `${counted(summary.steps.length, "step")} in ${counted(summary.parts.length, "part")}`),
    element("p", { className: "help" }, "Select one in the graph, the timeline or a table."),
    ...listed("Suspects", stepBoxes.filter((box) => box.isSuspect), (box) => linkTo(box)),
    ...listed("Slowest", slowest, (box) => linkTo(box, ` (${duration(box.step.seconds)})`)),
  ];
}

function showDetails() {
  byId("details").replaceChildren(...(selection.box ? describe(selection.box) : overview()));
}
