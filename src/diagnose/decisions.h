// The nodes whose results can leap on the least change of a float. A sound engine may decide a near tie the
// other way, and all that follows then differs, so such a node is judged alone and its true result fed on.
#pragma once

#include <map>
#include <set>
#include <string>

#include "diagnose/dataflow.h"

namespace sprat::diagnose {

enum class Decision : uint8_t {
  none,
  /// It moves by a step, and what follows by as little.
  quantize,
  /// Such as a comparison or an argmax, which can change everything.
  leap,
};

class Decisions {
 public:
  /// `flow` and `truth` outlive it. With `narrow_floats`, even the model's inputs are not exact.
  Decisions(const Dataflow& flow, const Tensors& truth, double tolerance, bool narrow_floats);

  Decision of(size_t node) const;
  /// The tensors that they give.
  const std::set<std::string>& results() const { return results_; }
  /// Whether the true value should be fed in place of this one.
  bool is_sync_point(const std::string& tensor) const { return sync_points_.contains(tensor); }

  /// Whether `actual` is what a leap could give from operands that are within the tolerance of the true ones.
  bool is_near_tie(const std::string& tensor, const ir::Tensor& actual) const;

 private:
  /// The least and greatest that each element came to.
  struct Spread {
    std::vector<double> low;
    std::vector<double> high;
    bool changes_shape = false;
  };

  Decision classify(size_t node, bool narrow_floats) const;
  Spread spread_of(size_t node, const std::string& tensor) const;

  const Dataflow& flow_;
  const Tensors& truth_;
  double tolerance_;
  std::map<size_t, Decision> kinds_;
  std::set<std::string> results_;
  std::set<std::string> sync_points_;
  mutable std::map<std::string, Spread> spreads_;
};

}  // namespace sprat::diagnose
