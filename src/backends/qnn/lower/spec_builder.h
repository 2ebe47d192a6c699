// Builds a graph of QNN's operators, and has QNN validate each as it is added.
#pragma once

#include <map>

#include "backends/qnn/device/npu.h"
#include "backends/qnn/lower/weight.h"

namespace sprat::qnn {

/// A position in GraphSpec::tensors.
using TensorId = size_t;

struct Format {
  DType dtype = DType::f32;
  std::optional<Quantization> quantization;
  bool operator==(const Format&) const = default;
};

/// A parameter that lists axes or sizes.
ir::Tensor unsigned_list(const ir::Ints& items, ir::Ints shape = {});

class SpecBuilder {
 public:
  explicit SpecBuilder(const Npu& npu) : npu_(npu) {}

  Format format(TensorId id) const { return {graph_.tensors[id].dtype, graph_.tensors[id].quantization}; }
  ir::Ints shape(TensorId id) const { return graph_.tensors[id].shape; }

  /// For the operators that follow.
  void set_origin(std::string origin) { origin_ = std::move(origin); }

  // A port gets the user's name, if QNN can have that and it is free.
  TensorId add_input(const Format& format, ir::Ints shape, const std::string& name);
  TensorId add_output(TensorId source, const std::string& name);
  TensorId add_constant(const Weight& weight);

  /// It refuses what the validator refuses.
  TensorId add_op(std::string type, std::vector<TensorId> inputs, std::vector<Parameter> parameters,
                  const Format& format, ir::Ints shape);
  /// One whose result has the format of its first input.
  TensorId add_move(std::string type, std::vector<TensorId> inputs, std::vector<Parameter> parameters,
                    ir::Ints shape);
  // These add nothing where they would change nothing.
  TensorId reshape(TensorId x, ir::Ints shape);
  TensorId transpose(TensorId x, const ir::Ints& perm);

  /// Without the operators that no output needs. An input that none reads becomes an inner tensor.
  GraphSpec finish() &&;

 private:
  TensorId add_tensor(Role role, const Format& format, ir::Ints shape);

  const Npu& npu_;
  GraphSpec graph_;
  std::string origin_;
  /// The tensor that each reshape began with.
  std::map<TensorId, TensorId> reshaped_;
  /// The names that they would like.
  std::map<TensorId, std::string> ports_;
};

}  // namespace sprat::qnn
