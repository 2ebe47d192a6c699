// A graph of QNN's own operators, as plain values: what the lowering makes, and the device takes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ir/tensor.h"

namespace sprat::qnn {

/// A real number is (element - zero point) * scale.
struct Quantization {
  /// One of each for the tensor, or one for each position along `axis`.
  std::vector<float> scales;
  std::vector<int32_t> zero_points;
  std::optional<int32_t> axis;
  bool operator==(const Quantization&) const = default;
};

enum class Role : uint8_t { input, output, inner, constant };

struct TensorSpec {
  /// Unique in its graph, and of letters, digits and underscores.
  std::string name;
  Role role = Role::inner;
  DType dtype = DType::f32;
  /// Of rank 1 or more.
  ir::Ints shape;
  /// With it, the integer `dtype` is QNN's fixed-point type of that width and sign.
  std::optional<Quantization> quantization;
  /// A constant's elements.
  std::optional<ir::Tensor> data;
};

struct Parameter {
  std::string name;
  std::variant<bool, uint32_t, int32_t, float, ir::Tensor> value;
};

struct OpSpec {
  /// Unique in its graph, and of letters, digits and underscores.
  std::string name;
  /// Of QNN's own package, such as "Conv2d".
  std::string type;
  /// Positions in GraphSpec::tensors.
  std::vector<size_t> inputs;
  std::vector<size_t> outputs;
  std::vector<Parameter> parameters;
  /// The user's nodes that it stands for, for errors.
  std::string origin;
};

struct GraphSpec {
  std::string name;
  std::vector<TensorSpec> tensors;
  /// In an order in which they can run.
  std::vector<OpSpec> ops;
};

}  // namespace sprat::qnn
