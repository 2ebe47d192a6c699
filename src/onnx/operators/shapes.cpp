// Operators that read shapes, or give the same elements another shape or order.
#include <algorithm>

#include "onnx/operators/axes.h"
#include "onnx/operators/table.h"

namespace sprat::onnx {
namespace {

using ir::Dim;
using ir::Ints;
using ir::Relation;
using ir::Shape;
using ir::Value;

Value* shape(NodeContext& node) {
  const Value* x = node.input(0);
  const auto clamped = [rank = x->rank()](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const int64_t start = clamped(node.integer("start", 0));
  const int64_t end = std::max(start, clamped(node.integer("end", x->rank())));
  const Shape sizes(x->shape().begin() + start, x->shape().begin() + end);
  for (const Dim& size : sizes) node.region().tracker.note_size(size);
  return node.dims({end - start}, sizes);
}

Value* size(NodeContext& node) { return node.number(ir::element_count(node.input(0)->shape())); }

bool comes_from_data(const Dim& entry) {
  return !std::ranges::all_of(symbols_of(entry), &ir::Symbol::is_size);
}

// ONNX's rule in full, for entries that are read from a tensor and so may well be 0 or -1.
Shape resolve_at_run_time(NodeContext& node, const Shape& source, Shape entries, bool zero_copies) {
  const SizeTracker& tracker = node.tracker();
  Dim known_count = 1;
  Dim wildcards = 0;
  for (size_t axis = 0; axis < entries.size(); ++axis) {
    Dim& entry = entries[axis];
    node.require(Relation::at_most, -1, entry, "an entry of the shape must be at least {}, but is {}");
    wildcards = wildcards + tracker.is_negative(entry);
    if (zero_copies && axis < source.size()) entry = entry + tracker.is_equal(entry, 0) * source[axis];
    known_count = known_count * ir::max(entry, 1);
  }
  node.require(Relation::at_most, wildcards, 1, "the shape has {} entries of -1, but may have only {}");
  const Dim rest = ir::floor_div(ir::element_count(source), known_count);

  Shape sizes;
  for (const Dim& entry : entries) sizes.push_back(ir::max(entry, tracker.is_negative(entry) * rest));
  // As new symbols, so that these long expressions do not multiply along a chain of reshapes.
  const Shape symbols = node.read_dims(node.dims({std::ssize(sizes)}, sizes), true);
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (!sizes[axis].is_constant()) sizes[axis] = symbols[axis];
  }
  return sizes;
}

// A guess, from a few trials, at whether two sizes are equal when the inputs' axes of one name are.
bool equal_by_names(const SymbolTable& table, const Dim& a, const Dim& b) {
  std::vector<ir::Symbol> symbols = symbols_of(a);
  b.collect_symbols(symbols);
  std::vector<std::string_view> names;
  names.reserve(symbols.size());
  for (const ir::Symbol symbol : symbols) names.emplace_back(table[symbol].name);
  if (std::ranges::any_of(names, is_placeholder)) return false;

  // Sizes that broadcast together are equal in any run that works, even where one is cut at a maximum length.
  const Dim both = ir::broadcast(a, b);
  if ((both == a || both == b) && std::ranges::count(names, names[0]) == std::ssize(names)) return true;
  for (const int64_t base : {1, 2, 35, 96, 1'000'003}) {
    ir::Bindings trial;
    for (size_t i = 0; i < symbols.size(); ++i) {
      trial.set(symbols[i], base + (std::ranges::find(names, names[i]) - names.begin()));
    }
    try {
      if (a.evaluate(trial) != b.evaluate(trial)) return false;
    } catch (const Error&) {
      return false;
    }
  }
  return true;
}

// Exporters take `length` from one input to reshape a tensor whose own size comes from another's. Dividing
// one by the other would leave a head count or size unknown until the run. So where the model gives the two
// one name, the tensor's own size is used, and the run checks that they agree. An exported file could not.
Dim matching_size(NodeContext& node, const Shape& source, const Dim& entry) {
  if (node.scope().model().original || std::ranges::find(source, entry) != source.end()) return entry;
  for (const Dim& size : source) {
    if (size.is_constant() || !equal_by_names(node.region().symbols(), size, entry)) continue;
    node.require(Relation::equal, entry, size,
                 "two sizes to which the model's inputs give one name differ: {} and {}");
    return size;
  }
  return entry;
}

Shape resolve_now(NodeContext& node, const Shape& source, Shape entries, bool zero_copies) {
  const bool has_wildcard = std::ranges::find(entries, -1) != entries.end();
  std::optional<size_t> wildcard;
  for (size_t axis = 0; axis < entries.size(); ++axis) {
    Dim& entry = entries[axis];
    const bool can_copy = zero_copies && axis < source.size();
    if (!entry.is_constant()) {
      if (has_wildcard) entry = matching_size(node, source, entry);
      // An expression is taken as a plain size, so the run must show that it means nothing else.
      if (can_copy && entry != source[axis]) {
        node.require(Relation::at_most, ir::min(source[axis], 1), entry,
                     "a size in the shape must be at least {}, but comes to {}");
      }
    } else if (entry == 0 && zero_copies) {
      if (!can_copy)
        fail(ErrorCode::invalid_model, "the shape copies axis ", axis, ", which the input lacks");
      entry = source[axis];
    } else if (entry.value() < 0) {
      if (entry != -1 || wildcard) {
        fail(ErrorCode::invalid_model, "the shape may have one negative entry, -1, but has ",
             wildcard ? "more" : cat(entry));
      }
      wildcard = axis;
      entry = 1;
    }
  }
  for (const Dim& entry : entries) node.require_size(entry, "the shape");
  if (wildcard) {
    const Dim known_count = ir::element_count(entries);
    if (known_count == 0) fail(ErrorCode::invalid_model, "the shape has both a size 0 and a -1");
    entries[*wildcard] = ir::floor_div(ir::element_count(source), known_count);
  }
  return entries;
}

Value* reshape(NodeContext& node) {
  Value* x = node.input(0);
  const bool zero_copies = !node.flag("allowzero");
  Shape entries = node.shape_entries_of(node.input(1), "the shape");
  const auto resolve = std::ranges::any_of(entries, comes_from_data) ? resolve_at_run_time : resolve_now;
  return node.reshape(x, resolve(node, x->shape(), std::move(entries), zero_copies));
}

Value* flatten(NodeContext& node) {
  Value* x = node.input(0);
  const int64_t axis = node.integer("axis", 1);
  return flatten(node, x, axis == x->rank() ? axis : checked_axis(axis, x->rank()));
}

Value* squeeze(NodeContext& node) {
  Value* x = node.input(0);
  Ints axes = checked_axes(node.integers_or_input("axes", 1).value_or(Ints()), x->rank());
  if (axes.empty()) {
    for (int64_t axis = 0; axis < x->rank(); ++axis) {
      if (node.known(node.tracker().is_equal(x->shape()[axis], 1), "which axes have size 1") != 0) {
        axes.push_back(axis);
      }
    }
  }
  return squeeze(node, x, axes);
}

Value* unsqueeze(NodeContext& node) {
  Value* x = node.input(0);
  const std::optional<Ints> axes = node.integers_or_input("axes", 1);
  if (!axes) fail(ErrorCode::invalid_model, "it has no axes");
  return unsqueeze(node, x, checked_axes(*axes, x->rank() + std::ssize(*axes)));
}

Value* transpose(NodeContext& node) {
  Value* x = node.input(0);
  const Ints axes = axis_range(0, x->rank());
  const Ints perm = node.integers("perm").value_or(Ints(axes.rbegin(), axes.rend()));
  if (!std::ranges::is_permutation(axes, perm)) {
    fail(ErrorCode::invalid_model, "perm [", join(perm), "] must list each of the ", x->rank(), " axes once");
  }
  return node.transpose(x, perm);
}

Value* expand(NodeContext& node) {
  Shape sizes = node.sizes_of(node.input(1), "the shape");
  Value* x = node.with_rank(node.input(0), std::max(node.input(0)->rank(), std::ssize(sizes)));
  sizes.insert(sizes.begin(), x->shape().size() - sizes.size(), 1);
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    node.require(Relation::broadcasts_with, x->shape()[axis], sizes[axis],
                 cat("axis ", axis, " has size {}, which does not broadcast with {}"));
    sizes[axis] = ir::broadcast(x->shape()[axis], sizes[axis]);
  }
  return node.broadcast(x, std::move(sizes));
}

Value* tile(NodeContext& node) {
  Value* x = node.input(0);
  const Shape repeats = node.sizes_of(node.input(1), "the repeats");
  expect_length("repeats", repeats.size(), x->rank());
  // An axis at a time keeps the rank low, and the last first makes the long copies contiguous.
  for (int64_t axis = x->rank() - 1; axis >= 0; --axis) {
    if (repeats[axis] == 1) continue;
    Shape tiled = x->shape();
    tiled[axis] = tiled[axis] * repeats[axis];
    if (x->shape()[axis] != 1) x = unsqueeze(node, x, {axis});
    Shape repeated = x->shape();
    repeated[axis] = repeats[axis];
    x = node.reshape(node.broadcast(x, std::move(repeated)), std::move(tiled));
  }
  return x;
}

int64_t block_size(NodeContext& node) {
  const int64_t block = node.integer("blocksize");
  if (block < 1) fail(ErrorCode::invalid_model, "blocksize is ", block, ", but must be positive");
  return block;
}

Value* depth_to_space(NodeContext& node) {
  Value* x = node.input_of_rank(0, 4, 4);
  const Dim block = block_size(node);
  const Shape s = x->shape();
  const Dim depth = ir::floor_div(s[1], block * block);
  x = node.choice("mode", {"DCR", "CRD"}) == "DCR"
          ? node.transpose(node.reshape(x, {s[0], block, block, depth, s[2], s[3]}), {0, 3, 4, 1, 5, 2})
          : node.transpose(node.reshape(x, {s[0], depth, block, block, s[2], s[3]}), {0, 1, 4, 2, 5, 3});
  return node.reshape(x, {s[0], depth, s[2] * block, s[3] * block});
}

Value* space_to_depth(NodeContext& node) {
  Value* x = node.input_of_rank(0, 4, 4);
  const Dim block = block_size(node);
  const Shape s = x->shape();
  const Dim height = ir::floor_div(s[2], block);
  const Dim width = ir::floor_div(s[3], block);
  const bool blocks_first = node.choice("mode", {"DCR", "CRD"}) == "DCR";
  x = node.transpose(node.reshape(x, {s[0], s[1], height, block, width, block}),
                     blocks_first ? Ints{0, 3, 5, 1, 2, 4} : Ints{0, 1, 3, 5, 2, 4});
  return node.reshape(x, {s[0], s[1] * block * block, height, width});
}

constexpr Operator kShapeOperators[] = {
    {"DepthToSpace", 1, depth_to_space},
    {"Expand", 2, expand},
    {"Flatten", 1, flatten},
    {"Reshape", 2, reshape},
    {"Shape", 1, shape},
    {"Size", 1, size},
    {"SpaceToDepth", 1, space_to_depth},
    {"Squeeze", 2, squeeze},
    {"Tile", 2, tile},
    {"Transpose", 1, transpose},
    {"Unsqueeze", 2, unsqueeze},
};

}  // namespace

Family shape_operators() { return kShapeOperators; }

}  // namespace sprat::onnx
