#include "passes/examples.h"

#include <stdexcept>

#include "harness/interpret.h"
#include "harness/tensors.h"
#include "ir/text.h"
#include "ir/verify.h"
#include "passes/pipeline.h"

namespace sprat::passes {
namespace {

using ::testing::AssertionFailure;
using ::testing::AssertionResult;

AssertionResult prints_as(const ir::Graph& actual, const ir::Graph& expected) {
  if (print(actual, {.canonical = true}) == print(expected, {.canonical = true}))
    return ::testing::AssertionSuccess();
  const ir::PrintOptions brief{.canonical = true, .max_elements = 16};
  return AssertionFailure() << "expected\n" << print(expected, brief) << "got\n" << print(actual, brief);
}

}  // namespace

AssertionResult becomes(Rewrite pass, std::string_view before, std::string_view after,
                        const ir::Ints& sizes) {
  ir::Graph graph = ir::parse(before);
  const std::vector<ir::Tensor> inputs = testing::random_inputs(graph, sizes);
  const std::vector<ir::Tensor> expected = testing::interpret(graph, inputs);
  if (!Pass{.rewrite = pass}.run(graph)) return AssertionFailure() << "the pass reports no change";
  verify(graph);
  const AssertionResult same_text = prints_as(graph, ir::parse(after));
  return same_text ? testing::close(testing::interpret(graph, inputs), expected) : same_text;
}

AssertionResult stays(Rewrite pass, std::string_view text) {
  ir::Graph graph = ir::parse(text);
  const bool changed = Pass{.rewrite = pass}.run(graph);
  const AssertionResult same_text = prints_as(graph, ir::parse(text));
  return same_text && changed ? AssertionFailure() << "the pass reports a change" : same_text;
}

std::string with(std::string_view text, std::string_view from, std::string_view to) {
  std::string result(text);
  size_t at = result.find(from);
  if (at == std::string::npos) throw std::invalid_argument(cat("the example has no ", in_quotes(from)));
  for (; at != std::string::npos; at = result.find(from, at + to.size())) result.replace(at, from.size(), to);
  return result;
}

}  // namespace sprat::passes
