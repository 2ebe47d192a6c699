#include "c_api/models.h"

#include "onnx/model_writer.h"

namespace sprat::testing {
namespace {

std::string diagonal(std::string_view name, float value) {
  std::vector<float> matrix(kWidth * kWidth);
  for (int64_t i = 0; i < kWidth; ++i) matrix[i * kWidth + i] = value;
  return initializer(name, {kWidth, kWidth}, matrix);
}

}  // namespace

std::string scaling_model(float factor) {
  return model(input("x", kFloat, {"n", cat(kWidth)}) + diagonal("common", 2) + diagonal("own", factor) +
               node("a", "MatMul", {"x", "common"}, named("first")) +
               node("b", "Relu", {"a"}, named("middle")) + node("y", "MatMul", {"b", "own"}, named("last")) +
               output("y"));
}

std::string nonzero_model() {
  return model(input("a", kFloat, {"n"}) + input("b", kFloat, {"n"}) + node("sum", "Add", {"a", "b"}) +
               node("where", "NonZero", {"sum"}) + output("sum") + output("where"));
}

std::string reshaping_model() {
  return model(input("x", kFloat, {"6"}) + input("shape", kInt64, {"k"}) +
               node("y", "Reshape", {"x", "shape"}) + output("y"));
}

std::string negating_model() {
  return model(input("x", kBool, {"n"}) + node("y", "Not", {"x"}) + output("y"));
}

std::string doubling_model() {
  return model(input("x", kString, {"n"}) + node("twice", "StringConcat", {"x", "x"}) +
               node("y", "SequenceConstruct", {"twice"}) + output("y"));
}

std::string counting_model() {
  const std::string body = input("i", kInt64, {}) + input("go", kBool, {}) + input("count", kInt64, {}) +
                           scalar("one", 1) + node("go_on", "Identity", {"go"}) +
                           node("next", "Add", {"count", "one"}) + output("go_on") + output("next");
  return model(input("trips", kInt64, {}) + input("x", kInt64, {}) +
               node("y", "Loop", {"trips", "", "x"}, subgraph("body", body)) + output("y"));
}

std::string appending_model() {
  return model(input("x", kFloat, {"2", "1"}) + input("rows", kFloat, {"2", "n"}) +
               node("new_rows", "Concat", {"rows", "x"}, attribute("axis", 1)) +
               node("y", "Neg", {"new_rows"}) + output("new_rows") + output("y"));
}

std::string chain_model(int nodes) {
  std::string graph = input("v0", kFloat, {"1"}) + output(cat("v", nodes));
  for (int i = 0; i < nodes; ++i) graph += node(cat("v", i + 1), "Sin", {cat("v", i)});
  return model(graph);
}

}  // namespace sprat::testing
