#include "onnx/operators/table.h"

#include <map>

namespace sprat::onnx {
namespace {

using Table = std::map<std::string_view, const Operator*>;

Table build_table() {
  Table table;
  for (const Family family : {
           activation_operators(),     //
           attention_operators(),      //
           cast_operators(),           //
           control_flow_operators(),   //
           elementwise_operators(),    //
           generator_operators(),      //
           gguf_operators(),           //
           indexing_operators(),       //
           normalization_operators(),  //
           packing_operators(),        //
           product_operators(),        //
           quantization_operators(),   //
           random_operators(),         //
           recurrent_operators(),      //
           reduction_operators(),      //
           resize_operators(),         //
           sequence_operators(),       //
           shape_operators(),          //
           signal_operators(),         //
           slicing_operators(),        //
           string_operators(),         //
           vocabulary_operators(),     //
           window_operators(),         //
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

const Operator* find_operator(std::string_view name) {
  const auto found = table().find(name);
  return found == table().end() ? nullptr : found->second;
}

}  // namespace sprat::onnx
