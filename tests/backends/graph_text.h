// Writes the text of a graph, for cases that are generated.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "ir/dim.h"

namespace sprat::testing {

/// Such as "[2,3]".
inline std::string list(const ir::Ints& items) { return cat('[', join(items), ']'); }

/// Each method gives the label of the value that it adds.
class GraphText {
 public:
  std::string input(const ir::Ints& shape, std::string_view dtype = "float32");
  /// Random float32 elements.
  std::string constant(const ir::Ints& shape);
  std::string constant(const ir::Ints& shape, std::string_view dtype, const std::vector<float>& elements);
  std::string scalar(std::string_view number, std::string_view dtype = "float32");
  std::string operand(const ir::Ints& shape, bool is_constant) {
    return is_constant ? constant(shape) : input(shape);
  }
  /// `operation` is an operator, then any attributes: "clamp low=0".
  std::string node(std::string_view operation, const std::vector<std::string>& operands);

  /// Applies `steps` to `x`, which is of `shape`. A step is an operation of one operand, or adds a "bias"
  /// along `channel_axis`, a "residual" of the whole shape, or a run-time "row" along `channel_axis`.
  std::string epilogue(std::string x, const ir::Ints& shape, size_t channel_axis,
                       const std::vector<std::string>& steps);

  std::string finish(const std::vector<std::string>& outputs) const;

 private:
  std::string define(const std::string& definition);

  std::vector<std::string> inputs_;
  std::string body_;
  int count_ = 0;
};

/// Every mix of a bias, an activation, and a residual before or after that; then some that no kernel fuses
/// whole.
std::vector<std::vector<std::string>> all_epilogues();

}  // namespace sprat::testing
