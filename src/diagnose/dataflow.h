// What the nodes of an ONNX file have to do with each other, as far as cutting the model goes.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "diagnose/difference.h"
#include "onnx/export/outline.h"

namespace sprat::diagnose {

/// Positions among the outline's nodes, ascending.
using Nodes = std::vector<size_t>;

/// What a tensor depends on. One that reads several has the last of theirs.
enum class Dependence : uint8_t { nothing, sizes, data };

class Dataflow {
 public:
  explicit Dataflow(onnx::Source source);

  const onnx::Outline& outline() const { return outline_; }
  const onnx::OutlineNode& node(size_t position) const { return outline_.nodes()[position]; }
  /// Those that an output depends on and that depend on an input. The others only prepare weights.
  const Nodes& working_nodes() const { return working_; }

  Dependence dependence(const std::string& tensor) const;
  std::optional<size_t> writer_of(const std::string& tensor) const;
  const Nodes& readers_of(const std::string& tensor) const;
  bool is_output(const std::string& tensor) const { return outputs_.contains(tensor); }
  bool is_used(const std::string& tensor) const { return is_output(tensor) || !readers_of(tensor).empty(); }

  bool draws_random_numbers(size_t position) const;
  /// A node gives it, from the elements of the inputs or of random numbers.
  bool is_computed_from_data(const std::string& tensor) const;
  /// It was rounded to a quantised type.
  bool is_quantized(const std::string& tensor) const;
  /// It is a float between a layer and its quantise or dequantise, which integer kernels never make.
  bool is_within_quantized_layer(const std::string& tensor) const;

  /// The whole model, with every tensor that its working nodes use as an output.
  onnx::Excerpt exposing_all() const;

  /// The model that computes `outputs` with those of `nodes` that it needs. What they read from other nodes
  /// is fed from `known`, or else computed too. Those in `fed` are fed though they are computed.
  onnx::Excerpt cut(const Nodes& nodes, const std::set<std::string>& outputs,
                    const std::set<std::string>& fed, const Tensors& known) const;

 private:
  struct Tensor {
    Dependence dependence = Dependence::nothing;
    std::optional<size_t> writer;
    /// Without those that no output depends on.
    Nodes readers;
  };

  const Tensor& facts(const std::string& tensor) const;

  onnx::Outline outline_;
  std::set<std::string> outputs_;
  std::unordered_map<std::string, Tensor> tensors_;
  Nodes live_;
  Nodes working_;
};

}  // namespace sprat::diagnose
