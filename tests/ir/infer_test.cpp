#include <gmock/gmock.h>

#include <sstream>

#include "harness/errors.h"
#include "ir/text.h"
#include "ir/verify.h"

namespace sprat::ir {
namespace {

using ::testing::HasSubstr;

/// One node over inputs of the types in `operands`, which spaces part. A bare shape is of float32.
Graph one_node(const std::string& op, const std::string& operands, const std::string& attributes) {
  std::vector<std::string> inputs;
  std::vector<std::string> names;
  std::istringstream types(operands);
  for (std::string type; types >> type;) {
    names.push_back(cat('%', names.size()));
    inputs.push_back(cat(names.back(), ": ", type[0] == '[' ? "float32" : "", type));
  }
  inputs.emplace_back("%sizes: int8[s0,s1,s2,s3]");
  return parse(cat("graph (", join(inputs), ") { %y = ", op, '(', join(names), ") ", attributes,
                   " from Op \"n\" return %y }"));
}

struct Row {
  std::string op;
  std::string operands;
  std::string attributes;
  std::string expected;
  /// Values of the symbols, for the rows that are about a run.
  Ints good;
  Ints bad;
};

constexpr const char* kPlain1d = "strides=[1] dilations=[1] before=[0] after=[0]";

TEST(Inference, GivesTheResultsType) {
  const std::vector<Row> rows = {
      {"add", "[3,1] [1,4]", "", "float32[3,4]"},
      {"add", "[] [s0,0]", "", "float32[s0,0]"},
      {"add", "[s0] [s1]", "", "float32[broadcast(s0,s1)]"},
      {"mul", "[s0] [4]", "", "float32[4]"},
      {"less", "int32[2] int32[]", "", "bool[2]"},
      {"select", "bool[2,1] int8[] int8[1,3]", "", "int8[2,3]"},
      {"cast", "[s0]", "to=uint8", "uint8[s0]"},
      {"reshape", "[s0,6]", "shape=[2*s0,3]", "float32[2*s0,3]"},
      {"broadcast", "[]", "shape=[s0,3]", "float32[s0,3]"},
      {"transpose", "[2,3,5]", "perm=[2,0,1]", "float32[5,2,3]"},
      {"slice", "[9]", "starts=[8] sizes=[3] steps=[-4]", "float32[3]"},
      {"slice", "[9]", "starts=[99] sizes=[0] steps=[1]", "float32[0]"},
      {"concat", "[s0,2] [3,s1] [s2,1]", "axis=1", "float32[3,s1+3]"},
      {"pad", "[s0,2] []", "before=[1,0] after=[2,s1]", "float32[s0+3,s1+2]"},
      {"gather", "[2,9,3] int32[4,5]", "axis=1", "float32[2,4,5,3]"},
      {"gather_elements", "[4,9] int64[3,20]", "axis=1", "float32[3,20]"},
      {"gather_nd", "[s0,5,6,7] int64[2,9,2]", "axis=1", "float32[2,9,7]"},
      {"scatter_elements", "[4,9] int64[3,2] [3,2]", "axis=1", "float32[4,9]"},
      {"scatter_nd", "[4,9] int64[3,1] [3,9]", "mode=add", "float32[4,9]"},
      {"reduce", "[2,s0,4]", "kind=mean axes=[0,2]", "float32[1,s0,1]"},
      {"arg_reduce", "[2,3]", "axis=1", "int64[2,1]"},
      {"matmul", "[s0,7,3] [3,5]", "", "float32[s0,7,5]"},
      {"matmul", "[1,4,7,3] [2,1,5,3]", "transpose_b=true", "float32[2,4,7,5]"},
      {"conv", "[s0,3,224,224] [64,3,7,7] [64]", "strides=[2,2] dilations=[1,1] before=[3,3] after=[3,3]",
       "float32[s0,64,112,112]"},
      {"conv", "[1,s0,6] [4,3,3]",
       "strides=[1] dilations=[2] before=[4] after=[0] groups=2 channels_last=true", "float32[1,s0,4]"},
      {"pool", "[1,2,6]", "window=[3] strides=[2] dilations=[1] before=[0] after=[0]", "float32[1,2,2]"},
      {"pool", "[1,2,6]", "window=[3] strides=[2] dilations=[1] before=[0] after=[0] ceil_mode=true",
       "float32[1,2,3]"},
      // A third window would start in the padding after the data.
      {"pool", "[1,2,3]", "window=[2] strides=[2] dilations=[1] before=[1] after=[1] ceil_mode=true",
       "float32[1,2,2]"},
      {"pool", "[1,2,2]", "window=[3] strides=[2] dilations=[1] before=[0] after=[0] ceil_mode=true",
       "float32[1,2,1]"},
      {"iota", "", "shape=[s1]", "int64[s1]"},
      {"normalize", "[s0,8] [1,8] [1,1]", "axes=[1]", "float32[s0,8]"},
      {"attention", "[1,4,s0,8] [1,1,s1,8] [1,1,s1,5] [2,1,1,s1]", "", "float32[2,4,s0,5]"},
      {"dims", "", "shape=[2] values=[s0,3]", "int64[2]"},
  };
  for (const Row& row : rows) {
    const Graph graph = one_node(row.op, row.operands, row.attributes);
    verify(graph);
    EXPECT_EQ(to_string(graph.outputs()[0]->type()), row.expected) << print(graph);
  }
}

TEST(Inference, RefusesWhatCannotFit) {
  const std::vector<Row> rows = {
      {"add", "[2]", "", "add takes 2 operands, not 1"},
      {"concat", "", "", "concat takes 1 or more operands, not 0"},
      {"add", "[2] int8[2]", "", "the operands are float32 and int8, but must have one element type"},
      {"add", "[2] [1,2]", "", "float32[2] and float32[1,2] must have the same number of axes"},
      {"add", "[2] [3]", "", "the operands have sizes 2 and 3 on axis 0"},
      {"add", "bool[2] bool[2]", "", "it takes numbers, not bool"},
      {"exp", "int32[2]", "", "it takes floating-point numbers, not int32"},
      {"logical_not", "[2]", "", "it takes bool, not float32"},
      {"select", "[2] [2] [2]", "", "the condition must be bool"},
      {"clamp", "[2]", "low=nan", "a limit is NaN"},
      {"reshape", "[6]", "shape=[4,2]", "the data has 6 elements, but the new shape holds 8"},
      {"reshape", "[6]", "shape=[-2,-3]", "float32[-2,-3] has a negative size"},
      {"reshape", "[s0]", "shape=[s0+1]", "the data has s0 elements, but the new shape holds s0+1"},
      {"reshape", "[1]", "shape=[1,1,1,1,1,1,1,1,1,1,1,1,1]", "a tensor has 13 axes, but at most 12"},
      {"broadcast", "[]", "shape=[0,4294967296,4294967296]",
       "the size of float32[0,4294967296,4294967296] overflows"},
      {"broadcast", "[2]", "shape=[1]", "axis 0 has size 2, which cannot be broadcast to 1"},
      {"transpose", "[2,2]", "perm=[1,1]", "`perm` repeats axis 1"},
      {"transpose", "[2,2]", "perm=[0]", "`perm` has 1 entry, but needs 2"},
      {"transpose", "[2,2]", "perm=[0,-1]", "there is no axis -1 in float32[2,2]"},
      {"slice", "[4]", "starts=[0] sizes=[2] steps=[0]", "the step on axis 0 is 0"},
      {"slice", "[4]", "starts=[0] sizes=[3] steps=[2]",
       "the slice needs 5 elements on axis 0, but there are 4"},
      {"slice", "[4]", "starts=[1] sizes=[3] steps=[-1]", "the slice reaches 1 before the start of axis 0"},
      {"slice", "[4]", "starts=[4] sizes=[2] steps=[-1]", "the slice needs 5 elements"},
      {"slice", "[4]", "starts=[0] sizes=[3] steps=[9223372036854775807]", "a size overflows"},
      {"concat", "[2,3] [2,4]", "axis=0",
       "the operands have sizes 3 and 4 on axis 1, but may differ only on axis 0"},
      {"pad", "[4] []", "before=[-1] after=[1]", "the padding of axis 0 must be 0 or more, not -1"},
      {"pad", "[4] [1]", "before=[1] after=[1]", "the fill value is float32[1], but must be a scalar"},
      {"pad", "[0] []", "before=[1] after=[0] mode=wrap", "axis 0 is empty"},
      {"gather", "[4] [1]", "", "the indices must be int32 or int64, not float32"},
      {"gather", "[] int32[1]", "", "there is no axis 0 in float32[]"},
      {"gather_elements", "[2,3] int32[3,3]", "axis=1",
       "the indices have size 3 on axis 0, but the data has only 2"},
      {"gather_nd", "[2,3] int32[3]", "",
       "the indices' last axis has size 3, but needs a fixed size from 1 to 2"},
      {"gather_nd", "[2,3] int32[s0]", "", "the indices' last axis has size s0"},
      {"gather_nd", "[2,3] int32[4,1]", "axis=1",
       "the data has size 2 on batch axis 0, but the indices have 4"},
      {"scatter_nd", "[4,9] int64[3,1] [3,8]", "",
       "the updates have size 8 on axis 1, but the indices pick out 9"},
      {"scatter_nd", "bool[4] int64[3,1] bool[3]", "mode=add", "it takes numbers, not bool"},
      {"scatter_elements", "[4] int64[3] int8[3]", "",
       "the updates are int8[3], but the indices pick out float32[3]"},
      {"reduce", "[2,3]", "axes=[1,0]", "the axes [1,0] must ascend"},
      {"arg_reduce", "[2,0]", "axis=1", "axis 1 is empty"},
      {"cumsum", "[2]", "axis=1", "there is no axis 1"},
      {"matmul", "[2,3] [4,5]", "", "the first operand has 3 columns, but the second has 4 rows"},
      {"matmul", "[3] [3,5]", "", "the data is float32[3], but needs at least 2 axes"},
      {"matmul", "[2,3] [1,3,5]", "", "the second operand is float32[1,3,5], but needs 2 axes"},
      {"conv", "[1,3,9] [64,3,3] [256]", kPlain1d,
       "the bias has 256 values, but the weight has 64 output channels"},
      {"conv", "[1,4,9] [8,3,3]", kPlain1d, "the data has 4 channels, but the weight takes 3"},
      {"conv", "[1,4,9] [7,2,3]", cat(kPlain1d, " groups=2"),
       "the weight's 7 output channels do not divide into 2"},
      {"conv", "[1,4,9] [8,4,3]", cat(kPlain1d, " groups=0"), "there must be 1 group or more"},
      {"conv", "[1,3,2] [8,3,3]", kPlain1d,
       "the window needs 3 elements on spatial axis 0, but the padded input has 2"},
      {"conv", "[1,3,2] [8,3,0]", kPlain1d, "the window is empty on spatial axis 0"},
      {"conv", "[1,3,9] [8,3,3]", "", "`strides` has 0 entries, but needs 1"},
      {"conv", "[1,3,9] [8,3,3]", "strides=[0] dilations=[1] before=[0] after=[0]", "`strides` holds 0"},
      {"conv", "[1,3,9] [8,3,3]", "strides=[1] dilations=[1] before=[9223372036854775807] after=[0]",
       "a size overflows"},
      {"pool", "[1,3,9]", cat(kPlain1d, " window=[0]"), "`window` holds 0"},
      {"pool", "int8[1,3,9]", cat(kPlain1d, " window=[2] kind=average"), "it takes floating-point numbers"},
      {"normalize", "[2,1] [2,8]", "axes=[1]", "the scale has size 8 on axis 1, but the data has 1"},
      {"attention", "[2,8] [3,4] [3,8]", "", "each query has 8 elements, but each key has 4"},
      {"attention", "[2,8] [3,8] [4,8]", "", "there are 3 keys, but 4 values"},
      {"attention", "[1,8] [3,8] [3,8] [2,3]", "", "the mask has 2 rows, but there are 1 queries"},
      {"dims", "", "shape=[2] values=[1]", "there are 1 values for int64[2]"},
      {"branch", "bool[]", "", "branch takes 2 regions, not 0"},
  };
  for (const Row& row : rows) {
    EXPECT_THAT(
        testing::error_of([&] { one_node(row.op, row.operands, row.attributes); }),
        ::testing::AllOf(::testing::StartsWith("invalid_model"), HasSubstr("Op \"n\": " + row.expected)));
  }
}

std::string check_run(const Graph& graph, const Ints& sizes) {
  Bindings bindings;
  for (size_t id = 0; id < sizes.size(); ++id) bindings.set({static_cast<int32_t>(id)}, sizes[id]);
  return testing::error_of([&] {
    for (const Requirement& requirement : graph.requirements()) requirement.check(bindings);
  });
}

TEST(Inference, LeavesWhatItCannotProveToTheRun) {
  const std::vector<Row> rows = {
      {"add", "[s0] [s1]", "", "the operands have sizes 2 and 3 on axis 0", {1, 3}, {2, 3}},
      {"add", "[s0] [4]", "", "the operands have sizes 3 and 4", {1}, {3}},
      {"reshape",
       "[s0]",
       "shape=[floor_div(s0,3),3]",
       "the data has 7 elements, but the new shape holds 6",
       {6},
       {7}},
      {"reshape",
       "[1]",
       "shape=[s0-2,s0-2]",
       "axis 0 of the result needs a size of 0 or more, not -1",
       {3},
       {1}},
      {"reshape", "[s0]", "shape=[s1,floor_div(s0,s1)]", "a size is divided by zero", {6, 2}, {0, 0}},
      {"iota", "", "shape=[s0-s1]", "axis 0 of the result needs a size of 0 or more, not -2", {3, 3}, {1, 3}},
      {"slice", "[512]", "starts=[0] sizes=[s0] steps=[1]", "the slice needs 513 elements", {512}, {513}},
      {"slice", "[4]", "starts=[9] sizes=[s0] steps=[1]", "the slice needs 10 elements", {0}, {1}},
      {"slice", "[s0]", "starts=[s0-1] sizes=[s1] steps=[-2]", "the slice reaches 1 before", {5, 3}, {4, 3}},
      {"concat", "[s0,1] [s1,1]", "axis=1", "the operands have sizes 1 and 2", {2, 2}, {1, 2}},
      {"pad", "[s0] []", "before=[s1] after=[0] mode=edge", "axis 0 is empty", {0, 0}, {0, 1}},
      {"matmul", "[2,s0] [3,4]", "", "the first operand has 1 columns, but the second has 3 rows", {3}, {1}},
      {"conv", "[1,3,s0] [8,3,3]", kPlain1d, "the window needs 3 elements", {3}, {2}},
      {"attention",
       "[2,8] [s0,8] [s0,8] [1,s1]",
       "",
       "the mask has 4 columns, but there are 1 keys",
       {4, 1},
       {1, 4}},
  };
  for (const Row& row : rows) {
    const Graph graph = one_node(row.op, row.operands, row.attributes);
    EXPECT_EQ(check_run(graph, row.good), "no error") << print(graph);
    EXPECT_THAT(check_run(graph, row.bad), ::testing::StartsWith("invalid_input: Op \"n\": " + row.expected));
  }
}

TEST(Inference, RequiresNothingThatItCanProve) {
  const std::vector<Row> rows = {
      {"reshape", "[s0,s1,384]", "shape=[s0,s1,12,32]"},
      {"slice", "[s0]", "starts=[0] sizes=[min(s0,5)] steps=[1]"},
      {"slice", "[s0]", "starts=[s0-1] sizes=[s0] steps=[-1]"},
      {"slice", "[s0]", "starts=[0] sizes=[ceil_div(s0,2)] steps=[2]"},
      {"slice", "[s0]", "starts=[min(s0,1)] sizes=[s0-min(s0,1)] steps=[1]"},
  };
  for (const Row& row : rows) {
    const Graph graph = one_node(row.op, row.operands, row.attributes);
    EXPECT_TRUE(graph.requirements().empty()) << print(graph);
  }
}

TEST(Inference, ChecksTheEdgesOfRegions) {
  const auto branch = [](const char* input, const char* result) {
    return testing::error_of([&] {
      parse(cat("graph (%c: bool[], %x: float32[2]) { %y = branch(%c, %x) shapes=[[2]]",
                " graph (%a: float32[2]) { return %a } graph (%a: ", input, ") { %r = constant ", result,
                " {0} return %r } return %y }"));
    });
  };
  EXPECT_EQ(branch("float32[s0]", "float32[2]"), "no error");
  EXPECT_THAT(branch("float32[3]", "float32[2]"),
              HasSubstr("operand 1 is float32[2], but must be float32[3]"));
  EXPECT_THAT(branch("float32[2]", "int8[2]"), HasSubstr("output 0 is int8[2], but must be float32[2]"));

  const auto loop = [](const char* attributes) {
    return testing::error_of([&] {
      parse(cat("graph (%n: int64[], %c: bool[], %x: float32[2]) { %y, %all = loop(%n, %c, %x) ", attributes,
                " graph (%i: int64[], %a: float32[2]) { %on = constant bool[] {true} return %on, %a, %i }",
                " return %y, %all }"));
    });
  };
  EXPECT_EQ(loop("shapes=[[2],[s0]] carried=1"), "no error");
  EXPECT_THAT(loop("shapes=[[2],[]] carried=1"), HasSubstr("result 1 needs a first axis"));
  EXPECT_THAT(loop("shapes=[[2],[s0]] carried=2"), HasSubstr("it cannot carry 2 values"));
  EXPECT_THAT(loop("shapes=[[2],[s0]] carried=-1"), HasSubstr("it cannot carry -1 values"));
  EXPECT_THAT(loop("shapes=[[2]] carried=1"), HasSubstr("a region gives 3 values, but must give 2"));
}

}  // namespace
}  // namespace sprat::ir
