// An ONNX model in memory, on its way to a file.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "ir/origin.h"
#include "ir/tensor.h"

namespace sprat::onnx {

struct GraphDraft;

struct AttributeDraft {
  std::string name;
  std::variant<int64_t, float, std::string, ir::Ints, std::vector<float>, std::vector<std::string>,
               std::shared_ptr<GraphDraft>>
      value;
};
using AttributeDrafts = std::vector<AttributeDraft>;

struct ValueDraft {
  std::string name;
  ir::TensorType type;
  /// Empty, or one an axis: what to call a dynamic size.
  std::vector<std::string> axis_names;
};

struct NodeDraft {
  std::string op_type;
  /// An empty name stands for an absent optional input.
  std::vector<std::string> inputs;
  std::vector<ValueDraft> outputs;
  AttributeDrafts attributes;
  /// The user's node that it stands for, or helps with.
  ir::SourceNode source;
  /// Set by name_nodes.
  std::string name;
};

struct GraphDraft {
  std::string name;
  std::vector<ValueDraft> inputs;
  std::vector<ValueDraft> outputs;
  std::vector<NodeDraft> nodes;
};

struct InitializerDraft {
  std::string name;
  ir::Tensor tensor;
  /// If there is one, the tensor is transposed while it is written, so that only one copy exists at a time.
  ir::Ints perm;
};

struct ModelDraft {
  int64_t opset = 0;
  GraphDraft graph;
  /// Those of the subgraphs too, so that each is stored once.
  std::vector<InitializerDraft> initializers;
};

/// Removes the nodes and initializers that no output depends on.
void remove_unread(ModelDraft& model);

/// Gives every node a name of its own: its source's, if it is the node most like that, else one made from it.
void name_nodes(ModelDraft& model);

/// With those of its subgraphs.
int64_t node_count(const GraphDraft& graph);

}  // namespace sprat::onnx
