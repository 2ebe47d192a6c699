// Nodes to QNN's operators. The same code answers whether the NPU takes some nodes, and compiles a part.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "backends/qnn/lower/spec_builder.h"
#include "ir/graph.h"

namespace sprat::qnn {

/// A tensor of QNN's graph that crosses its edge. The NPU has no int64, so those cross as int32.
struct Crossing {
  /// The port's.
  std::string name;
  /// Among the inputs or the outputs.
  size_t position = 0;
  /// If not 0, it is an input that indexes an axis of this size. QNN checks no index, so the host does.
  int64_t axis_size = 0;
  /// The node that reads it, for errors.
  std::string reader;
};

struct Lowered {
  GraphSpec graph;
  /// One value may cross several times, or never.
  std::vector<Crossing> inputs;
  std::vector<Crossing> outputs;
};

/// An operator between dequantises and a quantise becomes one on fixed-point numbers. If the validator
/// refuses that, it runs in floats between conversions, like any other.
class Lowering {
 public:
  /// `nodes` are in running order. Whatever else they read is an input, and `inputs` gives those their
  /// positions. Without `is_final`, the result is only good for its having been validated.
  Lowering(const Npu& npu, std::span<const ir::Node* const> nodes, std::span<ir::Value* const> inputs,
           bool is_final);
  /// Throws unsupported with the cause. If it is final, that names the node.
  Lowered run(std::span<const ir::Value* const> outputs) &&;

  // The rest is for the operators. It concerns the node that is being lowered.

  SpecBuilder& builder() { return builder_; }
  bool is_final() const { return is_final_; }
  bool is_quantized() const { return result_.quantization.has_value(); }
  const Format& result_format() const { return result_; }
  /// The constant that is added to a product, or null.
  const ir::Value* bias() const { return bias_; }

  /// A float is fixed-point if the node is quantised.
  TensorId operand(const ir::Value* value);
  /// The same, if it is constant.
  std::optional<Weight> weight(const ir::Value* value) const;
  /// The same, but a float stays one.
  std::optional<Weight> constant(const ir::Value* value) const;
  /// As int32 of that shape, all from 0 to below `axis_size`.
  TensorId indices(const ir::Value* value, int64_t axis_size, ir::Ints shape);
  /// An operator whose result has the node's format.
  TensorId add(std::string type, std::vector<TensorId> inputs, std::vector<Parameter> parameters,
               ir::Ints shape);

 private:
  /// What follows an operator, and becomes one with it.
  struct Tail {
    const ir::Node* bias = nullptr;
    const ir::Node* clamp = nullptr;
    const ir::Node* quantize = nullptr;
  };

  const ir::Node* maker(const ir::Value* value, ir::Op op) const;
  const ir::Node* reader(const ir::Value* value, ir::Op op) const;
  Tail tail_of(const ir::Node& node) const;
  bool has_only_fixed_point_operands(const ir::Node& node) const;

  void lower(const ir::Node& node);
  void lower_quantized(const ir::Node& node, const Tail& tail);
  void lower_quantize(const ir::Node& node);
  TensorId integers_behind(const ir::Node& dequantize);
  /// In the value's own type.
  TensorId tensor_of(const ir::Value* value);
  TensorId add_input(const ir::Value* value, const Format& format, ir::Ints shape, int64_t axis_size);

  SpecBuilder builder_;
  std::span<const ir::Node* const> nodes_;
  std::unordered_set<const ir::Node*> members_;
  std::unordered_map<const ir::Value*, size_t> positions_;
  bool is_final_;

  std::unordered_map<const ir::Value*, TensorId> tensors_;
  std::unordered_set<const ir::Node*> absorbed_;
  std::vector<std::pair<TensorId, Crossing>> inputs_;

  std::string origin_;
  Format result_;
  Weight::Use use_ = Weight::Use::other;
  const ir::Value* bias_ = nullptr;
};

/// The nodes that compute a value from constants alone, in running order. A lowering does their work itself.
/// Empty if there are none, or if it cannot.
std::vector<const ir::Node*> constant_chain(const ir::Value* value);

}  // namespace sprat::qnn
