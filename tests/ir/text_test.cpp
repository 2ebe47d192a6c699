#include "ir/text.h"

#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>

#include "harness/errors.h"
#include "ir/verify.h"

namespace sprat::ir {
namespace {

using ::testing::HasSubstr;

std::filesystem::path project_path(std::string_view relative) {
  return std::filesystem::path(SPRAT_ROOT) / relative;
}

std::string read_file(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

void expect_round_trip(const Graph& graph) {
  verify(graph);
  const Graph again = parse(print(graph));
  EXPECT_EQ(print(again), print(graph));
  ASSERT_EQ(again.nodes().size(), graph.nodes().size());
  for (size_t i = 0; i < graph.nodes().size(); ++i) {
    EXPECT_TRUE(again.nodes()[i]->attributes() == graph.nodes()[i]->attributes()) << print(graph);
  }
}

TEST(Text, PrintsNamesOriginsRequirementsAndTypes) {
  const Graph graph = parse(R"(graph (%x: float32[s0,s1]) {
    %w = constant float32[2,2] {1, 2.5, -inf, 1e-3}
    %y = matmul(%x, %w) transpose_b=true from MatMul "a/b", Add "c"
    %z = clamp(%y) high=inf low=0
    return %z
  })");
  EXPECT_EQ(print(graph), R"(graph (%x: float32[s0,s1]) {
  require equal(s1, 2) "the first operand has {} columns, but the second has {} columns" from MatMul "a/b", Add "c"
  %w = constant float32[2,2] {1, 2.5, -inf, 0.001}
  %y = matmul(%x, %w) transpose_b=true from MatMul "a/b", Add "c"  // float32[s0,2]
  %z = clamp(%y) low=0 from clamp "z"  // float32[s0,2]
  return %z
}
)");
  EXPECT_EQ(print(graph, {.canonical = true, .max_elements = 3}), R"(graph (%0: float32[s0,s1]) {
  %1 = constant float32[2,2] {...}
  %2 = matmul(%0, %1) transpose_b=true
  %3 = clamp(%2) low=0
  return %3
}
)");
}

TEST(Text, TheExampleInTheDocsParses) {
  const std::string docs = read_file(project_path("docs/graph.md"));
  const size_t start = docs.find('\n', docs.find("```sprat"));
  ASSERT_NE(start, std::string::npos);
  const Graph graph = parse(docs.substr(start, docs.find("```", start) - start));
  EXPECT_EQ(to_string(graph.outputs()[0]->type()), "float32[2*s0]");
  expect_round_trip(graph);
}

TEST(Text, TheFuzzersSeedsRoundTripAndHoldEveryKindOfAttributes) {
  std::set<size_t> kinds;
  for (const auto& entry : std::filesystem::directory_iterator(project_path("fuzz/seeds/text"))) {
    const Graph graph = parse(read_file(entry.path()));
    expect_round_trip(graph);
    for (const Node* node : graph.nodes()) kinds.insert(node->attributes().index());
  }
  EXPECT_EQ(kinds.size(), std::variant_size_v<Attributes>);
}

TEST(Text, OperatorsGoByTheirNamesInTheHeader) {
  const std::string header = read_file(project_path("src/ir/op.h"));
  size_t position = 0;
  for (int i = 0; i < kOpCount; ++i) {
    const std::string_view name = to_string(static_cast<Op>(i));
    position = header.find(cat("\n  ", name, ','), position);
    ASSERT_NE(position, std::string::npos) << name;
    EXPECT_EQ(op_named(name), static_cast<Op>(i));
  }
}

TEST(Text, AnyNameSurvives) {
  const std::vector<std::string> names = {"x",       "x",        "",      "0",    "x#1",
                                          "a b/c:0", "\"\\\n//", "größe", {'\0'}, "return"};
  Graph graph;
  Value* value = graph.add_input({});
  for (const std::string& name : names) {
    value = graph.add_node({.op = Op::neg, .inputs = {value}, .origin = Origin({name, name})})->output();
    value->name = name;
  }
  const Graph again = parse(print(graph));
  for (size_t i = 0; i < names.size(); ++i) {
    EXPECT_EQ(again.nodes().at(i)->output()->name, names[i]);
    EXPECT_THAT(again.nodes()[i]->origin.sources(), ::testing::ElementsAre(SourceNode{names[i], names[i]}));
  }
}

Tensor constant(std::string_view text) {
  return *parse(cat("graph () { %c = constant ", text, " return %c }")).outputs()[0]->constant();
}

TEST(Text, ConstantsKeepTheirBits) {
  using Float = std::numeric_limits<float>;
  for (const Tensor& tensor :
       {Tensor::of<float>({5}, {0.1F, -0.0F, Float::denorm_min(), Float::lowest(), Float::quiet_NaN()}),
        Tensor::of<double>({2}, {0.1, 1e-310}), Tensor::of<Float16>({2}, {Float16(0.1), Float16(65504)}),
        Tensor::of<BFloat16>({}, {BFloat16(0.1)}), Tensor::of<int64_t>({2}, {INT64_MIN, INT64_MAX}),
        Tensor::of<uint64_t>({}, {UINT64_MAX}), Tensor::of<int8_t>({2, 1}, {-128, -128}),
        Tensor::scalar(DType::boolean, 1), Tensor::of<float>({0, 3}, {})}) {
    Graph graph;
    graph.add_output(graph.add_constant(tensor));
    EXPECT_TRUE(*parse(print(graph)).outputs()[0]->constant() == tensor) << print(graph);
  }
}

TEST(Text, FillsAndRandomValues) {
  EXPECT_EQ(constant("int32[3] {7}"), Tensor::of<int32_t>({3}, {7, 7, 7}));
  EXPECT_NE(constant("float32[9] random(1)"), constant("float32[9] random(2)"));
  // The C++ standard fixes the 10,000th draw from this seed at 4123659995.
  const Tensor draws = constant("float32[10000] random(5489)");
  EXPECT_EQ(draws.number_at(9999), (4123659995U >> 8) / 8388608.0 - 1);
  EXPECT_THAT(draws.elements<float>(),
              ::testing::Each(::testing::AllOf(::testing::Ge(-1), ::testing::Lt(1))));
}

TEST(Text, ErrorsNameTheLineAndColumn) {
  const std::vector<std::pair<std::string, std::string>> rows = {
      {"%y = neg(%z)", "10: %z is not defined"},
      {"%x = neg(%x)", "1: %x is defined twice"},
      {"%y = relu(%x)", "6: there is no operator `relu`"},
      {"%y = clamp(%x) min=0", "16: clamp has no attribute `min`; it has low, high"},
      {"%y = clamp(%x) low=0 low=1", "22: `low` is given twice"},
      {"%y = reduce(%x) kind=avg", "22: expected one of sum, mean, product, min, max, found \"avg\""},
      {"%y = cast(%x) to=f32", "18: expected an element type such as float32, found \"f32\""},
      {"%y = add(%x)", "6: add \"y\": add takes 2 operands, not 1"},
      {"neg(%x)", "1: 0 results are named, but this neg has 1"},
      {"%y = iota() shape=[s1]", "6: s1 is not bound by an input or an earlier node"},
      {"%y = iota() shape=[i0]", "20: s0 and i0 have the same number"},
      {"%y = iota() shape=[s1000000]", "20: symbols are numbered up to 999999"},
      {"%y = iota() shape=[9223372036854775808]", "20: the number does not fit 64 bits"},
      {"require equal(s7, 1)", "1: s7 is not bound"},
      {"require at_most(s0, -1) \"{} is too many\"", "1: s0 is too many"},
      {"%c = constant int8[1] {128}", "24: expected int8, found \"128\""},
      {"%c = constant int8[1] {1.5}", "24: expected int8, found \"1.5\""},
      {"%c = constant int8[3] {1, 2}", "28: the constant has 3 elements, but 2 are given"},
      {"%c = constant int8[s0] {1}", "22: a constant needs fixed sizes"},
      {"%c = constant int8[99999999999] {1}", "31: the constants take more than 256 MiB"},
      {"%\"y = neg(%x)", "2: a string has no closing quote"},
      {R"(%"\q" = neg(%x))", "2: a string has an unknown escape"},
  };
  for (const auto& row : rows) {
    EXPECT_THAT(
        testing::error_of([&] { parse(cat("graph (%x: float32[s0]) {\n", row.first, "\nreturn %x }")); }),
        ::testing::StartsWith("invalid_model: line 2, column " + row.second));
  }
}

TEST(Text, EveryTruncationIsAnError) {
  const std::string text = read_file(project_path("fuzz/seeds/text/control.txt"));
  ASSERT_GT(text.size(), 100);
  for (size_t length = 0; length <= text.rfind('}'); ++length) {
    ASSERT_THAT(testing::error_of([&] { parse(text.substr(0, length)); }), HasSubstr("invalid_model: line "))
        << length;
  }
}

std::string nested_branches(int depth) {
  std::string text;
  for (int i = 0; i < depth; ++i)
    text += "graph (%c: bool[]) { branch(%c, %c) graph (%c: bool[]) { return } ";
  text += "graph (%c: bool[]) { return }";
  for (int i = 0; i < depth; ++i) text += " return }";
  return text;
}

TEST(Text, NestingHasLimits) {
  Graph deepest = parse(nested_branches(kMaxRegionDepth));
  expect_round_trip(deepest);
  EXPECT_THAT(testing::error_of([] { parse(nested_branches(10'000)); }),
              HasSubstr("regions nest more than 64 deep"));
  EXPECT_THAT(testing::error_of([] { parse("graph (%x: int8[" + std::string(100'000, '(')); }),
              HasSubstr("nests more than 128 brackets deep"));

  Graph outer;
  Value* condition = outer.add_input({DType::boolean, {}});
  NodeSpec spec{.op = Op::branch, .inputs = {condition, condition}};
  spec.regions.push_back(deepest.clone());
  spec.regions.push_back(std::move(deepest));
  EXPECT_THAT(testing::error_of([&] { outer.add_node(std::move(spec)); }),
              HasSubstr("loops nest more than 64 deep"));
}

}  // namespace
}  // namespace sprat::ir
