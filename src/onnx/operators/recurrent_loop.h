// A recurrent layer as a loop over the primitives, for the cells that have no operator of their own.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "onnx/operators/body.h"
#include "onnx/operators/term.h"

namespace sprat::onnx {

/// A layer's activation functions, and the clip of their inputs.
class CellFunctions {
 public:
  /// `usual` are those of one direction, for a node that names none.
  CellFunctions(NodeContext& node, int64_t directions, const std::vector<std::string_view>& usual);

  /// Whether they are the usual ones, with no clip.
  bool are_usual() const { return are_usual_ && !clip_; }
  Term clipped(Term x) const { return clip_ ? x.clamp(-*clip_, *clip_) : x; }
  Term apply(int64_t direction, size_t which, Term x) const;

 private:
  struct Chosen {
    Term (*formula)(Term x, double alpha, double beta);
    double alpha;
    double beta;
  };
  size_t per_direction_;
  std::vector<Chosen> chosen_;
  std::optional<float> clip_;
  bool are_usual_ = true;
};

/// One step of one direction, inside the loop. Its tensors are [batch, features].
struct CellStep {
  /// This direction's share of a value from outside the loop, whose first axis is the direction.
  Term own(ir::Value* outer) const;

  Body& body;
  int64_t direction;
  /// The input's share of the gates.
  Term gates;
  /// The hidden state first.
  std::vector<Term> states;
};

/// Gives the next states.
using Cell = std::function<std::vector<Term>(const CellStep&)>;

/// Runs forward in time. `gates` is [direction, time, batch, gates], and each of `first` is [direction,
/// batch, units]. Gives each state after every step, as [direction, time, batch, units].
std::vector<ir::Value*> run_cell(NodeContext& node, ir::Value* gates, const std::vector<ir::Value*>& first,
                                 const Cell& cell);

}  // namespace sprat::onnx
