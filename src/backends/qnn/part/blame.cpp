#include "backends/qnn/part/blame.h"

namespace sprat::qnn {
namespace {

bool compiles_up_to(const Npu& npu, GraphSpec graph, size_t count) {
  graph.ops.resize(count);
  std::vector<bool> is_read(graph.tensors.size());
  for (const OpSpec& op : graph.ops) {
    for (const size_t input : op.inputs) is_read[input] = true;
  }
  for (const OpSpec& op : graph.ops) {
    if (!is_read[op.outputs[0]]) graph.tensors[op.outputs[0]].role = Role::output;
  }
  try {
    npu.compile({&graph, 1});
    return true;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::unsupported) throw;
    return false;
  }
}

}  // namespace

std::vector<std::byte> compile_or_blame(const Npu& npu, std::span<const GraphSpec> graphs) {
  try {
    return npu.compile(graphs);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::unsupported) throw;
    for (const GraphSpec& graph : graphs) {
      size_t good = 0;
      size_t bad = graph.ops.size();
      if (graphs.size() > 1 && compiles_up_to(npu, graph, bad)) continue;
      while (bad - good > 1) {
        const size_t middle = (good + bad) / 2;
        (compiles_up_to(npu, graph, middle) ? good : bad) = middle;
      }
      const std::string& origin = graph.ops[bad - 1].origin;
      if (std::string_view(error.what()).starts_with(origin)) throw;
      throw error.within(origin);
    }
    throw;
  }
}

}  // namespace sprat::qnn
