#include "backend/quantized_groups.h"

#include <gmock/gmock.h>

#include "ir/text.h"

namespace sprat::backend {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

// Each group as the names of its nodes' results.
std::vector<std::string> quantized_groups_of(std::string_view body) {
  const ir::Graph graph = ir::parse(cat(R"(graph (%i: int8[4,4], %f: float32[4,4]) {
    %s = constant float32[] {0.5}
    %z = constant int8[] {1}
    %w = constant int8[4,4] random(1)
    %b = constant int8[4] random(2)
    %c = constant float32[1,4] random(3)
  )",
                                        body, "}"));
  std::vector<std::string> groups;
  for (const auto& group : quantized_groups(graph)) {
    std::vector<std::string> names;
    names.reserve(group.size());
    for (const ir::Node* node : group) names.push_back(node->output()->name);
    groups.push_back(join(names, " "));
  }
  return groups;
}

TEST(QuantizedGroups, HoldALayerWithItsBiasAndClamp) {
  EXPECT_THAT(quantized_groups_of(R"(
    %q0 = quantize(%f, %s, %z)
    %x = dequantize(%q0, %s, %z)
    %dw = dequantize(%w, %s, %z)
    %wt = transpose(%dw) perm=[1,0]
    %db = dequantize(%b, %s, %z)
    %row = reshape(%db) shape=[1,4]
    %p = matmul(%x, %wt)
    %sum = add(%row, %p)
    %relu = clamp(%sum) low=0
    %q = quantize(%relu, %s, %z)
    return %q)"),
              ElementsAre("x dw wt db row p sum relu q"));
}

TEST(QuantizedGroups, OverlapWhereADequantizeIsShared) {
  EXPECT_THAT(quantized_groups_of(R"(
    %x = dequantize(%i, %s, %z)
    %t = tanh(%x)
    %q = quantize(%t, %s, %z)
    %y = dequantize(%q, %s, %z)
    %skip = add(%x, %y)
    %r = quantize(%skip, %s, %z)
    return %r)"),
              ElementsAre("x t q", "x y skip r"));
}

TEST(QuantizedGroups, LeaveOutAQuantizeWhoseFloatsAreNeeded) {
  EXPECT_THAT(quantized_groups_of(R"(
    %dw = dequantize(%w, %s, %z)
    %p = matmul(%f, %dw)
    %residual = add(%p, %f)
    %x = dequantize(%i, %s, %z)
    %t = tanh(%x)
    %q = quantize(%t, %s, %z)
    return %residual, %t, %q)"),
              ElementsAre("dw p", "x t"));
  EXPECT_THAT(quantized_groups_of("%t = tanh(%f)  %q = quantize(%t, %s, %z)  return %q"), IsEmpty());
}

TEST(QuantizedGroups, CountAChangeOfLayoutAsAnOperator) {
  EXPECT_THAT(quantized_groups_of(R"(
    %x = dequantize(%i, %s, %z)
    %t = transpose(%x) perm=[1,0]
    %q = quantize(%t, %s, %z)
    %y = dequantize(%q, %s, %z)
    %flat = reshape(%y) shape=[16]
    return %flat)"),
              ElementsAre("x t q", "y flat"));
}

TEST(QuantizedGroups, HoldDynamicLayersThatShareTheirChain) {
  EXPECT_THAT(quantized_groups_of(R"(
    %scale = dynamic_scale(%f)
    %zero = dynamic_zero_point(%f)
    %q = quantize(%f, %scale, %zero)
    %sums = integer_matmul(%q, %w, %zero, %z)
    %floats = cast(%sums) to=float32
    %both = mul(%scale, %s)
    %scaled = mul(%floats, %both)
    %biased = add(%c, %scaled)
    %after = mul(%biased, %s)
    %x = dequantize(%q, %scale, %zero)
    %dw = dequantize(%w, %s, %z)
    %p = matmul(%x, %dw)
    %sum = add(%p, %c)
    return %after, %sum)"),
              ElementsAre("scale zero q sums floats both scaled biased", "scale zero q x dw p sum"));
}

}  // namespace
}  // namespace sprat::backend
