// Builds nodes, and works out on the way whatever follows from small constants and from sizes.
#pragma once

#include <exception>
#include <string>
#include <string_view>
#include <vector>

#include "ir/builder.h"
#include "onnx/region.h"

namespace sprat::onnx {

/// Ends an import that can go on only once more is known of these inputs.
struct InputsNeeded : std::exception {
  explicit InputsNeeded(DecidingInputs inputs) : inputs(std::move(inputs)) {}
  DecidingInputs inputs;
};

/// The nodes that it folds stay in the graph, unused, until the import ends.
class FoldingBuilder : public ir::Builder {
 public:
  FoldingBuilder(Region& region, ir::Origin origin)
      : ir::Builder(region.graph, std::move(origin)), region_(region) {}

  Region& region() const { return region_; }
  const SizeTracker& tracker() const { return region_.tracker; }

  ir::Value* add(ir::Op op, std::vector<ir::Value*> inputs, ir::Attributes attributes = {}) override;

  ir::Value* call(ir::CallAttrs attrs, std::vector<ir::Value*> operands) {
    return add(ir::Op::call, std::move(operands), std::move(attrs));
  }

  /// An int64 tensor of static `shape`.
  ir::Value* dims(ir::Ints shape, std::vector<ir::Dim> values);
  /// A tensor of rank 0.
  ir::Value* number(const ir::Dim& value, DType dtype = DType::i64) { return cast(dims({}, {value}), dtype); }
  /// 0, 1, 2... along `axis`, with size 1 on the other axes of `rank`.
  ir::Value* iota(const ir::Dim& count, int64_t axis = 0, int64_t rank = 1);

  /// The elements of an integer tensor: expressions if they follow from sizes, else symbols that the run
  /// reads. `what` names the tensor in errors.
  std::vector<ir::Dim> dims_of(ir::Value* value, std::string_view what);
  /// The same for a tensor of one element.
  ir::Dim dim_of(ir::Value* value, std::string_view what);
  /// The same for a list with an entry an axis.
  ir::Shape shape_entries_of(ir::Value* value, std::string_view what);
  /// The same where no entry may be negative.
  ir::Shape sizes_of(ir::Value* value, std::string_view what);
  void require_size(const ir::Dim& size, std::string_view what);
  /// Binds a new symbol to each element of an int64 tensor.
  std::vector<ir::Dim> read_dims(ir::Value* value, bool are_sizes);

  /// A dequantise is never folded, since back ends want a weight's integers. For an operand that is no weight
  /// but a setting, this gives the constant that it comes to, if any; else `value`, which may be null.
  ir::Value* as_setting(ir::Value* value);

  // For what the graph's form depends on. These throw InputsNeeded if the model's inputs decide it.
  const ir::Tensor& known(const ir::Value* value, std::string_view what) const;
  int64_t known(const ir::Dim& dim, std::string_view what);
  ir::Ints known_integers(const ir::Value* value, std::string_view what) const;

 private:
  ir::Value* tracked(ir::Value* value, Elements elements);
  int64_t list_length(const ir::Value* list, std::string_view what);

  Region& region_;
};

}  // namespace sprat::onnx
