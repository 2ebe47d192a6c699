#include "onnx/support.h"

#include <algorithm>
#include <cctype>
#include <unordered_set>

#include "onnx/operators/table.h"

namespace sprat::onnx {
namespace {

// A node of these means in every earlier opset what it does in kOldestOpset, unless it has an attribute that
// was dropped since, such as `broadcast`. That is refused like any unknown attribute.
constexpr std::string_view kUnchangedOperators =
    " Abs Add And ArgMax ArgMin AveragePool Cast Ceil Clip Concat Constant Conv DepthToSpace Div Elu Equal "
    "Exp "
    "Flatten Floor Gather GlobalAveragePool GlobalMaxPool Greater HardSigmoid Hardmax Identity "
    "InstanceNormalization LRN LeakyRelu Less Log LogSoftmax MatMul Max MaxPool Mean Min Mul Neg Not Or Pad "
    "Pow "
    "Reciprocal ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd "
    "ReduceSum ReduceSumSquare Relu Reshape Shape Sigmoid Size Slice Softmax Softplus Softsign SpaceToDepth "
    "Split Sqrt Squeeze Sub Sum Tanh Transpose Unsqueeze Xor ";

void check_opset(int64_t opset, const GraphProto& graph) {
  const auto has_changed = [](const NodeProto& node) {
    return node.domain.empty() && kUnchangedOperators.find(cat(" ", node.op_type, " ")) == std::string::npos;
  };
  const bool is_old = opset >= 1 && opset < kOldestOpset;
  const auto changed = is_old ? std::ranges::find_if(graph.nodes, has_changed) : graph.nodes.end();
  if (opset >= 1 && opset <= kNewestOpset && changed == graph.nodes.end()) return;
  fail(ErrorCode::unsupported, "it uses ", is_old ? cat(origin_of(*changed), " in ") : "", "opset ", opset,
       ", and sprat reads opsets ", kOldestOpset, " to ", kNewestOpset,
       "; export it with one of those, or convert it with onnx.version_converter");
}

std::string shown(const std::string& name) {
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '.' || c == '_'; };
  return !name.empty() && std::ranges::all_of(name, is_plain) ? name : in_quotes(name);
}

void check_operators(const std::map<std::string, int64_t>& counts) {
  std::vector<std::string> lacking;
  for (const auto& [name, count] : counts) {
    if (find_operator(name)) continue;
    lacking.push_back(cat(shown(name), " (", count, count == 1 ? " node)" : " nodes)"));
  }
  if (lacking.empty()) return;
  fail(ErrorCode::unsupported, "it uses ", lacking.size() == 1 ? "an operator" : "operators",
       " that sprat does not support: ", join(lacking, ", "), "; docs/operators.md lists those that it does");
}

}  // namespace

Inventory check_support(const ModelProto& model, const FunctionTable& functions) {
  if (model.opset) check_opset(*model.opset, model.graph);
  Inventory inventory;
  std::unordered_set<const FunctionProto*> called;
  std::vector<const GraphProto*> pending = {&model.graph};
  const auto add_subgraphs = [&](const std::vector<AttributeProto>& attributes) {
    for (const AttributeProto& attribute : attributes) {
      if (attribute.graph) pending.push_back(attribute.graph.get());
    }
  };
  while (!pending.empty()) {
    const GraphProto* graph = pending.back();
    pending.pop_back();
    for (const NodeProto& node : graph->nodes) {
      inventory.node_names.emplace_back(name_of(node));
      add_subgraphs(node.attributes);
      const FunctionProto* function = functions.find(node);
      if (!function) {
        ++inventory.operator_counts[operator_name(node)];
      } else if (called.insert(function).second) {
        if (function->opset) check_opset(*function->opset, function->body);
        pending.push_back(&function->body);
        add_subgraphs(function->defaults);
      }
    }
  }
  check_operators(inventory.operator_counts);
  return inventory;
}

}  // namespace sprat::onnx
