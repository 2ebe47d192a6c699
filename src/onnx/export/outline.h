// The main graph of an ONNX file as the file has it, from which pieces can be cut as models of their own.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "onnx/file/proto.h"
#include "onnx/import.h"

namespace sprat::onnx {

struct OutlineNode {
  std::string name;
  std::string op_type;
  /// With what its subgraphs read of the main graph.
  std::vector<std::string> reads;
  std::vector<std::string> writes;
};

/// Some nodes, and the edge of the model that they make. The initializers that they read come along.
struct Excerpt {
  /// Positions among Outline::nodes, ascending.
  std::vector<size_t> nodes;
  /// One that is the file's own input keeps its declaration. One that a node of the excerpt writes is read in
  /// place of that result, which then goes by computed_name.
  std::map<std::string, ir::TensorType> inputs;
  std::map<std::string, ir::Tensor> constants;
  /// Without a type, an output is left for inference.
  std::map<std::string, std::optional<ir::TensorType>> outputs;
};

std::string computed_name(std::string_view name);

/// An excerpt's nodes, attributes, opsets and functions are the file's own bytes, so it means what they do.
class Outline {
 public:
  /// For a file that has been imported without error.
  explicit Outline(Source source);

  /// In an order in which they can run.
  const std::vector<OutlineNode>& nodes() const { return nodes_; }
  const std::vector<std::string>& inputs() const { return inputs_; }
  const std::vector<std::string>& outputs() const { return outputs_; }

  /// A model that reads its large weights where they lie.
  Source view(const Excerpt& excerpt) const;
  /// A model that holds its initializers' elements itself.
  std::string file(const Excerpt& excerpt) const;

 private:
  struct Initializer {
    const TensorProto* proto = nullptr;
    /// Of the GraphProto: for a dense or a sparse one.
    int field = 0;
    std::string_view encoded;
  };

  void index_graph(WireReader graph);
  std::string encode(const Excerpt& excerpt, bool holds_weights) const;
  std::string encode_node(size_t node, const Excerpt& excerpt) const;
  std::string encode_weight(const Initializer& initializer, bool holds_weights) const;
  std::string_view external_bytes(const ExternalData& external) const;

  Source source_;
  ModelProto proto_;
  std::vector<OutlineNode> nodes_;
  std::vector<std::string> inputs_;
  std::vector<std::string> outputs_;
  /// The fields of the ModelProto that every excerpt has.
  std::string header_;
  /// By the first name that each writes.
  std::unordered_map<std::string_view, WireReader> encoded_nodes_;
  std::unordered_map<std::string_view, std::string_view> encoded_inputs_;
  std::unordered_map<std::string_view, Initializer> initializers_;
};

}  // namespace sprat::onnx
