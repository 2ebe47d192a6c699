// The data, and how figures and names are shown. A name only ever becomes a text node.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const summary = data.summary;

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function scaled(value, step, units) {
  let index = 0;
  for (; value >= step && index + 1 < units.length; ++index) value /= step;
  return `${value >= 100 ? value.toFixed(0) : Number(value.toPrecision(3))} ${units[index]}`;
}

const duration = (seconds) => scaled(seconds * 1e9, 1000, ["ns", "us", "ms", "s"]);
const byteSize = (bytes) => (bytes === null ? "?" : scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB"]));
const shareOfRun = (seconds) => `${((100 * seconds) / summary.run_seconds).toFixed(1)}%`;
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const greatest = (items, valueOf) => items.reduce((most, item) => Math.max(most, valueOf(item)), 0);

function shareOfLimit(cost) {
  return cost.share_of_limit === null ? "" : `${(100 * cost.share_of_limit).toFixed(0)}%`;
}

function rate(cost) {
  const isArithmetic = cost.bound ? cost.bound === "arithmetic" : cost.flops > 0;
  const [amount, unit] = isArithmetic ? [cost.flops, "GFLOP/s"] : [cost.bytes, "GB/s"];
  return amount && cost.seconds ? `${Number((amount / cost.seconds / 1e9).toPrecision(3))} ${unit}` : "";
}

function errorText(error) {
  if (error === null) return "";
  if (error === Infinity) return "not finite";
  return error === 0 ? "0" : error.toExponential(1);
}

/** The name of a back end's colour in the style sheet. */
const hueOf = (backend) => (["cpu", "vulkan", "qnn"].includes(backend) ? backend : "other");

function swatched(hue, text) {
  const swatch = element("span", { className: "swatch" });
  swatch.style.background = `var(--${hue})`;
  return element("span", {}, swatch, text);
}
