#include "onnx/operators/vision/sampler.h"

#include "onnx/operators/axes.h"

namespace sprat::onnx {
namespace {

using ir::Dim;
using ir::Op;

// Each is a few nodes. It takes in cubic sampling of four axes.
constexpr size_t kMostSampledNeighbours = 256;

// Keys' kernel, with the coefficient that ONNX fixes.
constexpr double kCubic = -0.75;
Term near_weight(Term distance) { return (distance * (kCubic + 2) - (kCubic + 3)) * distance * distance + 1; }
Term far_weight(Term distance) { return (((distance - 5) * distance + 8) * distance - 4) * kCubic; }

}  // namespace

Sampler::Sampler(NodeContext& node, Term x, std::string_view mode, std::string_view padding,
                 bool mirrors_at_centres)
    : node_(node),
      mode_(mode),
      padding_(padding),
      mirrors_at_centres_(mirrors_at_centres),
      sizes_(x->shape().begin() + 2, x->shape().end()),
      pixels_(move_axis(node, x, 1, x->rank() - 1)) {
  if (padding != "zeros") return;
  ir::Shape border(x->rank(), 1);
  border.front() = border.back() = 0;
  pixels_ = node.add(Op::pad, {pixels_, x.like(0)}, ir::PadAttrs{border, border});
}

Term Sampler::index_of(Term pixel, const Dim& size) const {
  const auto number = [&](const Dim& value) { return pixel.with(node_.number(value, pixel->dtype())); };
  if (padding_ == "reflection") {
    const Term period = number(ir::max(2 * (mirrors_at_centres_ ? size - 1 : size), 1));
    const Term phase = pixel - (pixel / period).map(Op::floor) * period;
    pixel = phase.map(Op::min, period - phase - (mirrors_at_centres_ ? 0 : 1));
  }
  const bool has_border = padding_ == "zeros";
  if (has_border) pixel = pixel + 1;
  // As an integer, since a float may round the size up.
  const Term index = pixel.cast(DType::i64);
  return index.map(Op::max, index.like(0)).map(Op::min, node_.number(has_border ? size + 1 : size - 1));
}

std::vector<Sampler::Neighbour> Sampler::neighbours(Term place, const Dim& size) const {
  // Further out nothing changes, and an infinite place would give NaN.
  if (padding_ != "reflection")
    place = place.map(Op::max, place.like(-3)).map(Op::min, node_.number(size + 2, place->dtype()));
  if (mode_ == "nearest") return {{index_of(place.map(Op::round), size), place.like(1)}};
  const Term below = place.map(Op::floor);
  const Term part = place - below;
  const auto pixel = [&](double offset) { return index_of(below + offset, size); };
  if (mode_ == "linear") return {{pixel(0), 1 - part}, {pixel(1), part}};
  return {{pixel(-1), far_weight(part + 1)},
          {pixel(0), near_weight(part)},
          {pixel(1), near_weight(1 - part)},
          {pixel(2), far_weight(2 - part)}};
}

Term Sampler::at(const std::vector<Term>& places) const {
  std::vector<Neighbour> corners = {{{node_, node_.iota(pixels_->shape()[0], 0, 2)}, places[0].like(1)}};
  for (size_t axis = 0; axis < places.size(); ++axis) {
    const std::vector<Neighbour> along = neighbours(places[axis], sizes_[axis]);
    if (corners.size() * along.size() > kMostSampledNeighbours) {
      fail(ErrorCode::unsupported, "sampling ", places.size(), " axes needs more than the limit of ",
           kMostSampledNeighbours, " neighbours");
    }
    std::vector<Neighbour> next;
    for (const auto& [outer_row, outer_weight] : corners) {
      const Term start = outer_row * outer_row.with(node_.number(pixels_->shape()[1 + axis]));
      for (const auto& [row, weight] : along)
        next.push_back({start + row, axis == 0 ? weight : outer_weight * weight});
    }
    corners = std::move(next);
  }

  ir::Value* table = flatten(node_, pixels_, pixels_->rank() - 1);
  std::optional<Term> sum;
  for (const auto& [row, weight] : corners) {
    Term part = row.with(node_.add(Op::gather, {table, row}, ir::AxisAttrs{0}));
    if (mode_ != "nearest") part = part * part.with(unsqueeze(node_, weight, {2})).cast(part->dtype());
    sum = sum ? *sum + part : part;
  }
  return {node_, node_.transpose(sum.value(), {0, 2, 1})};
}

}  // namespace sprat::onnx
