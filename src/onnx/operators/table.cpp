#include "onnx/operators/table.h"

#include <map>

namespace sprat::onnx {
namespace {

using Table = std::map<std::string_view, const Operator*>;

Table build_table() {
  Table table;
  for (const Family family : {
           activation_operators(),        //
           attention_operators(),         //
           bit_operators(),               //
           box_operators(),               //
           carried_state_operators(),     //
           cast_operators(),              //
           classical_operators(),         //
           control_flow_operators(),      //
           elementwise_operators(),       //
           flexible_product_operators(),  //
           generator_operators(),         //
           gguf_operators(),              //
           indexing_operators(),          //
           loss_operators(),              //
           normalization_operators(),     //
           optimizer_operators(),         //
           packing_operators(),           //
           product_operators(),           //
           quantization_operators(),      //
           random_operators(),            //
           recurrent_operators(),         //
           reduction_operators(),         //
           resize_operators(),            //
           searching_operators(),         //
           sequence_operators(),          //
           shape_operators(),             //
           signal_operators(),            //
           slicing_operators(),           //
           string_operators(),            //
           unfolding_operators(),         //
           vocabulary_operators(),        //
           warping_operators(),           //
           window_operators(),            //
           // Those of `contrib`.
           block_weight_operators(),     //
           fused_operators(),            //
           group_query_operators(),      //
           integer_product_operators(),  //
           layer_norm_operators(),       //
           multi_head_operators(),       //
           qlinear_operators(),          //
       }) {
    for (const Operator& entry : family) {
      ensure(table.emplace(entry.name, &entry).second, "an operator is listed twice");
    }
  }
  return table;
}

const Table& table() {
  static const Table table = build_table();
  return table;
}

}  // namespace

std::string operator_name(const NodeProto& node) {
  return node.domain.empty() ? std::string(node.op_type) : cat(node.domain, ".", node.op_type);
}

std::vector<std::string_view> operator_names() {
  std::vector<std::string_view> names;
  for (const auto& [name, entry] : table()) names.push_back(name);
  return names;
}

const Operator* find_operator(std::string_view name) {
  const auto found = table().find(name);
  return found == table().end() ? nullptr : found->second;
}

}  // namespace sprat::onnx
