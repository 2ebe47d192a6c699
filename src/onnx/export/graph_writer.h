// Drafts the ONNX nodes of one graph or region, and knows the name that each of its values has there.
#pragma once

#include <map>
#include <string>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "ir/graph.h"
#include "onnx/export/draft.h"
#include "onnx/export/original.h"
#include "onnx/export/size_writer.h"
#include "onnx/export/unique_names.h"

namespace sprat::onnx {

/// What the graphs of one model share.
struct ModelWriter {
  const Original& original;
  ModelDraft draft;
  UniqueNames value_names;
  /// What the model calls the inputs' sizes, by symbol.
  std::unordered_map<int32_t, std::string> axis_names;
  /// Places among the initializers: of small constants by their elements, and of weights by their address.
  std::map<std::tuple<DType, ir::Ints, ir::Ints, std::string>, size_t> small_constants;
  std::map<std::tuple<DType, ir::Ints, ir::Ints, const std::byte*>, size_t> weights;
};

/// A node may be drafted in vain: remove_unread takes out those that end up unread.
class GraphWriter {
 public:
  using Inputs = std::vector<std::string>;

  /// `outer` is the writer of the graph around a region.
  GraphWriter(ModelWriter& model, GraphDraft& draft, const GraphWriter* outer);

  ModelWriter& model() const { return model_; }
  int64_t opset() const { return model_.draft.opset; }
  SizeWriter& sizes() { return sizes_; }

  /// Adds an input under a name that the caller has claimed. The value's sizes can be read from it.
  void add_input(const ir::Value* value, ValueDraft input);
  /// Drafts the graph's nodes, once its inputs have names, and then gives its outputs as `outputs`. The
  /// caller has claimed those names.
  void write(const ir::Graph& graph, std::vector<ValueDraft> outputs);

  /// Of an input, a constant or the result of an earlier node.
  std::string name_of(const ir::Value* value);
  /// The same for its elements in another shape.
  std::string name_of(const ir::Value* value, const ir::Shape& shape);
  Inputs names_of(std::span<ir::Value* const> values);
  /// Says that a value exists already.
  void bind(const ir::Value* value, std::string name) { names_[value] = std::move(name); }
  bool is_bound(const ir::Value* value) const { return names_.contains(value); }
  /// True the first time that it is asked of a value, so that its readers are looked over only once.
  bool is_first_slice_of(const ir::Value* value) { return sliced_.insert(value).second; }

  std::string constant(const ir::Tensor& tensor, const std::string& name = {}, const ir::Ints& perm = {});
  std::string integers(const ir::Ints& list) { return constant(ir::Tensor::of({std::ssize(list)}, list)); }

  /// Adds a node on the way to a value, and gives the name of its result.
  std::string add_step(std::string op_type, Inputs inputs, ir::TensorType type,
                       AttributeDrafts attributes = {});
  /// Adds the node that gives the results of the current one.
  void add_result(std::string op_type, Inputs inputs, AttributeDrafts attributes = {});
  void add_node(std::string op_type, Inputs inputs, std::vector<ValueDraft> outputs,
                AttributeDrafts attributes);

  /// Names a value, for the caller to give it from a node.
  ValueDraft define(const ir::Value* value);
  /// A value of ONNX's alone.
  ValueDraft make_up(const std::string& stem, ir::TensorType type);
  /// With the model's names for its sizes.
  ValueDraft describe(std::string name, ir::TensorType type) const;

 private:
  ModelWriter& model_;
  GraphDraft& draft_;
  SizeWriter sizes_;
  const ir::Node* node_ = nullptr;
  ir::SourceNode source_;
  std::unordered_map<const ir::Value*, std::string> names_;
  std::unordered_map<const ir::Value*, std::string> output_names_;
  std::unordered_set<const ir::Value*> sliced_;
};

}  // namespace sprat::onnx
