// The form of the imported graph. Its results are compared with other engines' in tests/python.
#include <gmock/gmock.h>

#include "harness/errors.h"
#include "ir/text.h"
#include "ir/verify.h"
#include "onnx/model_writer.h"

namespace sprat::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

void expect_graph(const ir::Model& actual, std::string_view expected) {
  ir::verify(actual.graph);
  EXPECT_EQ(ir::print(actual.graph, {.canonical = true}),
            ir::print(ir::parse(expected), {.canonical = true}));
}

std::vector<std::string> operators_of(const ir::Model& model) {
  ir::verify(model.graph);
  std::vector<std::string> names;
  for (const ir::Node* each : model.graph.nodes()) names.emplace_back(to_string(each->op()));
  return names;
}

onnx::Undecided undecided(std::string_view graph) {
  return std::get<onnx::Undecided>(onnx::import_model(source_of(model(graph))));
}

// `name` is a list of one entry: the size of an axis of `x`, as the old exporter fetches it.
std::string size_of_axis(const std::string& name, const std::string& x, int64_t axis) {
  return scalar(name + "_axis", axis) + list(name + "_0", {0}) + node(name + "_shape", "Shape", {x}) +
         node(name + "_size", "Gather", {name + "_shape", name + "_axis"}) +
         node(name, "Unsqueeze", {name + "_size", name + "_0"});
}

std::string concat(std::string_view name, const std::vector<std::string>& parts) {
  return node(name, "Concat", parts, attribute("axis", 0));
}

TEST(OnnxImport, GemmKeepsItsWeightAsStored) {
  expect_graph(imported(input("x", kFloat, {"n", "2"}) + initializer<float>("w", {1, 2}, {1, 2}) +
                        initializer<float>("b", {1}, {3}) +
                        node("y", "Gemm", {"x", "w", "b"}, attribute("transB", 1)) + output("y")),
               R"(graph (%x: float32[s0,2]) {
                    %w = constant float32[1,2] {1, 2}
                    %b = constant float32[1,1] {3}
                    %m = matmul(%x, %w) transpose_b=true
                    %y = add(%m, %b)
                    return %y
                  })");
}

TEST(OnnxImport, BatchNormalizationIsAScaleAndAShift) {
  EXPECT_THAT(
      operators_of(imported(input("x", kFloat, {"n", "2", "h"}) + initializer<float>("p", {2}, {1, 2}) +
                            node("y", "BatchNormalization", {"x", "p", "p", "p", "p"}) + output("y"))),
      ElementsAre("mul", "add"));
}

TEST(OnnxImport, NodesAndValuesKeepTheirNames) {
  const ir::Model result =
      imported(input("x", kFloat, {"batch", "3"}) + node("a", "Relu", {"x"}, named("first")) +
               node("y", "Relu", {"a"}) + output("y"));
  const std::vector<ir::Node*> nodes = result.graph.nodes();
  EXPECT_EQ(to_string(nodes.at(0)->origin), "Relu \"first\"");
  EXPECT_EQ(to_string(nodes.at(1)->origin), "Relu \"y\"");
  EXPECT_EQ(nodes[0]->output()->name, "a");
  EXPECT_THAT(result.inputs.at(0).axis_names, ElementsAre("batch", ""));
  EXPECT_THAT(result.operator_counts, ElementsAre(std::pair<const std::string, int64_t>("Relu", 2)));
}

TEST(OnnxImport, AxesOfOneNameGetSymbolsOfTheirOwn) {
  const ir::Model result =
      imported(input("a", kFloat, {"n", "n"}) + input("b", kFloat, {"n", "-1"}) + output("a"));
  EXPECT_EQ(to_string(result.graph.inputs()[0]->type()), "float32[s0,s1]");
  EXPECT_EQ(to_string(result.graph.inputs()[1]->type()), "float32[s2,s3]");
}

TEST(OnnxImport, ShapeArithmeticBecomesSizeExpressions) {
  expect_graph(
      imported(input("x", kFloat, {"batch", "length", "12"}) + size_of_axis("b", "x", 0) +
               size_of_axis("l", "x", 1) + list("rest", {-1, 4}) + node("rows", "Mul", {"b", "l"}) +
               concat("shape", {"rows", "rest"}) + node("y", "Reshape", {"x", "shape"}) + output("y")),
      R"(graph (%x: float32[s0,s1,12]) {
                    %y = reshape(%x) shape=[s0*s1,3,4]
                    return %y
                  })");
}

TEST(OnnxImport, TheExpandIdiomNeedsNoTensorWork) {
  expect_graph(imported(input("x", kFloat, {"n", "1", "5"}) + size_of_axis("n", "x", 0) +
                        list("rest", {3, -1}) + list("minus_one", {-1}) + list("one", {1}) +
                        concat("asked", {"n", "rest"}) + node("kept", "Equal", {"asked", "minus_one"}) +
                        node("shape", "Where", {"kept", "one", "asked"}) +
                        node("y", "Expand", {"x", "shape"}) + output("y")),
               R"(graph (%x: float32[s0,1,5]) {
                    %y = broadcast(%x) shape=[s0,3,5]
                    return %y
                  })");
}

std::string slice_to_scaled_size(std::string_view op_type, float factor) {
  return input("x", kFloat, {"n"}) + initializer<float>("factor", {}, {factor}) + list("zero", {0}) +
         node("size", "Shape", {"x"}) + node("real", "Cast", {"size"}, attribute("to", kFloat)) +
         node("scaled", op_type, {"real", "factor"}) + node("whole", "Floor", {"scaled"}) +
         node("end", "Cast", {"whole"}, attribute("to", kInt64)) + node("y", "Slice", {"x", "zero", "end"}) +
         output("y");
}

TEST(OnnxImport, SizesAreFollowedThroughFloatsOnlyWhereNothingRounds) {
  EXPECT_THAT(operators_of(imported(slice_to_scaled_size("Div", 3))), ElementsAre("slice"));
  EXPECT_THAT(operators_of(imported(slice_to_scaled_size("Mul", 0.25F))), ElementsAre("slice"));
  EXPECT_THAT(operators_of(imported(slice_to_scaled_size("Mul", 0.7F))), ::testing::Contains("read_dims"));
}

TEST(OnnxImport, ASizeThatTensorArithmeticReadsIsADimsNode) {
  EXPECT_THAT(operators_of(imported(input("x", kInt64, {"n"}) + node("size", "Shape", {"x"}) +
                                    node("twice", "Add", {"size", "size"}) +
                                    node("y", "Mul", {"x", "twice"}) + output("y"))),
              ElementsAre("dims", "mul"));
}

TEST(OnnxImport, AHeadCountStaysConstantAcrossInputsThatShareTheirAxisNames) {
  const auto head_count = [](const std::string& data, const std::string& second_name) {
    const ir::Model result =
        imported(input("a", kFloat, {"batch", "12"}) + input("b", kFloat, {second_name, "12"}) +
                 node("sum", "Add", {"a", "b"}) + size_of_axis("n", "a", 0) + list("rest", {-1, 4}) +
                 concat("shape", {"n", "rest"}) + node("y", "Reshape", {data, "shape"}) + output("y"));
    return result.graph.outputs()[0]->shape()[1];
  };
  EXPECT_EQ(head_count("sum", "batch"), 3);
  EXPECT_EQ(head_count("b", "batch"), 3);
  EXPECT_FALSE(head_count("b", "other").is_constant());
}

TEST(OnnxImport, ASizeFromDataIsReadAndTheOthersAreNot) {
  const ir::Model result =
      imported(input("x", kFloat, {"1", "1"}) + input("rows", kInt64, {"1"}) + list("columns", {7}) +
               concat("shape", {"rows", "columns"}) + node("y", "Expand", {"x", "shape"}) + output("y"));
  EXPECT_THAT(operators_of(result), ElementsAre("read_dims", "broadcast"));
  EXPECT_EQ(result.graph.outputs()[0]->shape()[1], 7);
}

TEST(OnnxImport, AxesFromAnInputWaitForItsValue) {
  const std::string graph = input("x", kFloat, {"2", "3"}) + input("given", kInt64, {"1"}) +
                            node("axes", "Neg", {"given"}) + node("y", "ReduceSum", {"x", "axes"}) +
                            output("y");
  EXPECT_THAT(undecided(graph).values_needed, ElementsAre("given"));
  EXPECT_THAT(undecided(graph).ranks_needed, IsEmpty());
  expect_graph(imported(graph, {.values = {{"given", ir::Tensor::of<int64_t>({1}, {1})}}}),
               R"(graph (%x: float32[2,3], %given: int64[1]) {
                    %y = reduce(%x) kind=sum axes=[1]
                    return %y
                  })");
}

TEST(OnnxImport, WhatSizesDecideWaitsOnlyForAShape) {
  const std::string graph = input("x", kFloat, {"n", "3"}) + node("y", "Squeeze", {"x"}) + output("y");
  EXPECT_THAT(undecided(graph).shapes_needed, ElementsAre("x"));
  EXPECT_THAT(undecided(graph).values_needed, IsEmpty());
  EXPECT_EQ(imported(graph, {.run_shapes = {{"x", {1, 3}}}}).graph.outputs()[0]->rank(), 1);
}

TEST(OnnxImport, AnInputWithoutARankWaitsForIt) {
  const std::string graph = input_of_any_rank("x", kFloat) + node("y", "Relu", {"x"}) + output("y");
  EXPECT_THAT(undecided(graph).ranks_needed, ElementsAre("x"));
  EXPECT_EQ(to_string(imported(graph, {.ranks = {{"x", 2}}}).graph.outputs()[0]->type()), "float32[s0,s1]");
}

TEST(OnnxImport, AxesThatChangeWithinARunAreRefused) {
  const std::string body = input("i", kInt64, {"1"}) + input("go", kBool, {}) +
                           node("sum", "ReduceSum", {"x", "i"}) + output("go") + output("sum");
  EXPECT_THAT(
      error_of([&] {
        imported(input("x", kFloat, {"2", "2"}) + scalar("count", 2) +
                 node("y", "Loop", {"count", ""}, subgraph("body", body)) + output("y"));
      }),
      HasSubstr(R"(unsupported: Loop "y": ReduceSum "sum": "axes" must be known before the model runs)"));
}

TEST(OnnxImport, AConstantConditionLeavesOnlyItsBranch) {
  const std::string branches = subgraph("then_branch", node("a", "Exp", {"x"}) + output("a")) +
                               subgraph("else_branch", node("b", "Log", {"x"}) + output("b"));
  EXPECT_THAT(operators_of(imported(input("x", kFloat, {"n", "3"}) + size_of_axis("columns", "x", 1) +
                                    list("one", {1}) + node("c", "Equal", {"columns", "one"}) +
                                    node("y", "If", {"c"}, branches) + output("y"))),
              ElementsAre("log"));
}

TEST(OnnxImport, ALoopThatFillsASequenceFoldsAway) {
  const std::string body = input("i", kInt64, {}) + input("go", kBool, {}) + input("old", kInt64, {}) +
                           node("square", "Mul", {"i", "i"}) +
                           node("new", "SequenceInsert", {"old", "square"}) + output("go") + output("new");
  expect_graph(
      imported(scalar("count", 4) + node("empty", "SequenceEmpty", {}) +
               node("squares", "Loop", {"count", "", "empty"}, subgraph("body", body)) +
               node("y", "ConcatFromSequence", {"squares"}, attribute("axis", 0) + attribute("new_axis", 1)) +
               output("y")),
      "graph () { %y = constant int64[4] {0, 1, 4, 9} return %y }");
}

TEST(OnnxImport, NothingIsFoldedIntoSomethingLarge) {
  EXPECT_THAT(operators_of(imported(list("shape", {1 << 20, 1 << 20}) +
                                    node("y", "ConstantOfShape", {"shape"}) + output("y"))),
              ElementsAre("broadcast"));
}

TEST(OnnxImport, ALongLoopOverConstantsStaysALoop) {
  const std::string body = input("i", kInt64, {}) + input("go", kBool, {}) + input("old", kInt64, {}) +
                           node("new", "Add", {"old", "i"}) + output("go") + output("new");
  EXPECT_THAT(
      operators_of(imported(scalar("count", 1'000'000'000) + scalar("zero", 0) +
                            node("y", "Loop", {"count", "", "zero"}, subgraph("body", body)) + output("y"))),
      ElementsAre("loop"));
}

}  // namespace
}  // namespace sprat::testing
