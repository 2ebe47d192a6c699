// Any text gives an Error, or a sound graph whose own text parses.
#include "ir/text.h"

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "ir/decompose.h"
#include "ir/verify.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace sprat;
  ir::Graph graph;
  try {
    graph = ir::parse({reinterpret_cast<const char*>(data), size});
  } catch (const Error&) {
    return 0;
  }
  ir::verify(graph);

  // Printing a large constant would only slow the search.
  const std::string text = ir::print(graph, {.max_elements = 4096});
  if (text.find("{...}") == std::string::npos) ir::verify(ir::parse(text));

  ir::Graph copy = graph.clone();
  try {
    for (ir::Node* node : copy.nodes()) {
      if (!node->erased() && ir::is_composite(node->op())) ir::decompose(copy, node);
    }
  } catch (const Error&) {
    return 0;  // A piece can be too large where the whole is not.
  }
  copy.remove_unused();
  ir::verify(copy);
  return 0;
}
