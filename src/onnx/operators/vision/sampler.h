// Reads pictures between their pixels, as a weighted sum of gathered neighbours.
#pragma once

#include <string_view>
#include <vector>

#include "onnx/node_context.h"
#include "onnx/operators/term.h"

namespace sprat::onnx {

class Sampler {
 public:
  /// `x` is [batch, channels, spatial...]. `mode` is "nearest", "linear" or "cubic", and `padding` is
  /// "zeros", "border" or "reflection". A reflection is about the outer pixels' centres if
  /// `mirrors_at_centres`, else about their edges.
  Sampler(NodeContext& node, Term x, std::string_view mode, std::string_view padding,
          bool mirrors_at_centres = false);

  /// From one [batch, count] of places for each spatial axis, in pixels, to [batch, channels, count].
  Term at(const std::vector<Term>& places) const;

 private:
  struct Neighbour {
    Term row;
    Term weight;
  };

  std::vector<Neighbour> neighbours(Term place, const ir::Dim& size) const;
  Term index_of(Term pixel, const ir::Dim& size) const;

  NodeContext& node_;
  std::string_view mode_;
  std::string_view padding_;
  bool mirrors_at_centres_;
  ir::Shape sizes_;
  /// [batch, spatial..., channels], with a border of zeros if that is the padding. A gather then moves all
  /// of a pixel's channels at once.
  ir::Value* pixels_;
};

}  // namespace sprat::onnx
