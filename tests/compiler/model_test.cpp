#include "compiler/model.h"

#include <filesystem>
#include <set>
#include <thread>

#include "harness/temporary_folder.h"
#include "runtime/fixture.h"

namespace sprat::testing {
namespace {

using ::testing::Contains;
using ::testing::Each;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::StartsWith;

// Just enough of ONNX's wire format for a model of one node: all numbers and lengths are below 128.
std::string number(int field, int value) { return {static_cast<char>(field << 3), static_cast<char>(value)}; }

std::string nested(int field, const std::string& bytes) {
  ensure(bytes.size() < 128, "a length needs more than one byte");
  return std::string{static_cast<char>(field << 3 | 2), static_cast<char>(bytes.size())} + bytes;
}

// An int64 tensor. A size of -1 is dynamic.
std::string value_info(const std::string& name, const std::optional<std::vector<int>>& shape) {
  std::string sizes;
  for (const int size : shape.value_or(std::vector<int>())) {
    sizes += nested(1, size < 0 ? nested(2, "n") : number(1, size));
  }
  return nested(1, name) + nested(2, nested(1, number(1, 7) + (shape ? nested(2, sizes) : "")));
}

// y = op(a, b), in a node named "only".
std::string one_node_model(const std::string& op, const std::optional<std::vector<int>>& shape_of_a) {
  const std::string node =
      nested(1, "a") + nested(1, "b") + nested(2, "y") + nested(3, "only") + nested(4, op);
  const std::string graph = nested(1, node) + nested(11, value_info("a", shape_of_a)) +
                            nested(11, value_info("b", std::vector{1})) +
                            nested(12, value_info("y", std::nullopt));
  return number(1, 8) + nested(8, number(2, 18)) + nested(7, graph);
}

ir::Tensor run(compiler::Model& model, const std::string& a, const std::string& b) {
  const Tensors inputs = literals({a, b});
  KeptOutputs outputs(1);
  model.method().run(std::vector<runtime::Feed>{{"b", view_of(inputs[1])}, {"a", view_of(inputs[0])}},
                     outputs);
  return outputs.tensors()[0];
}

class LoadedModel : public ::testing::Test {
 protected:
  onnx::Source source(const std::string& op, const std::optional<std::vector<int>>& shape_of_a) {
    return {map_file(folder_.write("model.onnx", one_node_model(op, shape_of_a))), path_};
  }

  TemporaryFolder folder_;
  const std::string path_ = folder_.path() + "/model.onnx";
};

TEST_F(LoadedModel, CompilesOnceAndLetsGoOfItsFile) {
  onnx::Source file = source("Div", std::vector{-1});
  const std::weak_ptr<const Storage> mapping = file.storage;
  compiler::Model model(std::move(file), {.keeps_text = true});
  EXPECT_TRUE(mapping.expired());
  EXPECT_TRUE(identical(run(model, "int64[2] {6, 9}", "int64[1] {3}"), literal("int64[2] {2, 3}")));
  EXPECT_TRUE(identical(run(model, "int64[1] {8}", "int64[1] {2}"), literal("int64[1] {4}")));
  EXPECT_EQ(model.method().compile_count(), 1);
  EXPECT_THAT(model.method().text(), HasSubstr("div(%a, %b)"));
  EXPECT_EQ(model.method().describe({}).operator_counts, (std::map<std::string, int64_t>{{"Div", 1}}));
}

TEST_F(LoadedModel, AFaultNamesTheFileAndAWrongInputOnlyItself) {
  compiler::Model model(source("Div", std::vector{-1}));
  EXPECT_THAT(error_of([&] { run(model, "int64[1] {1}", "int64[1] {0}"); }),
              StartsWith(cat("invalid_input: ", path_, R"(: Div "only": an integer is divided by zero)")));
  EXPECT_THAT(error_of([&] { run(model, "int32[1] {1}", "int64[1] {1}"); }),
              StartsWith(R"(invalid_input: input "a": expected int64[n], got int32[1])"));
}

TEST_F(LoadedModel, CompilesLateForEachValueThatDecidesTheGraph) {
  compiler::Model model(source("Unsqueeze", std::vector{-1}), {.keeps_text = true});
  EXPECT_EQ(model.method().compile_count(), 0);
  EXPECT_EQ(model.method().signature().outputs()[0].shape, std::nullopt);
  EXPECT_TRUE(model.method().describe({}).survey.steps.empty());
  EXPECT_THAT(error_of([&] { model.method().text(); }), EndsWith("run it once first"));

  EXPECT_TRUE(identical(run(model, "int64[2] {4, 5}", "int64[1] {0}"), literal("int64[1,2] {4, 5}")));
  EXPECT_TRUE(identical(run(model, "int64[2] {4, 5}", "int64[1] {1}"), literal("int64[2,1] {4, 5}")));
  EXPECT_TRUE(identical(run(model, "int64[3] {7}", "int64[1] {0}"), literal("int64[1,3] {7}")));
  EXPECT_EQ(model.method().compile_count(), 2);
  EXPECT_THAT(model.method().text(), HasSubstr("shape=[1,s0]"));
  EXPECT_THAT(error_of([&] { run(model, "int64[1] {1}", "int64[1] {9}"); }),
              HasSubstr(path_ + ": Unsqueeze"));
  EXPECT_THAT(error_of([&] { run(model, "int64[1] {1}", "int32[1] {0}"); }), EndsWith("convert it to int64"));
}

TEST_F(LoadedModel, KeepsOnlyTheVariantsThatItUsedLast) {
  compiler::Model model(source("Unsqueeze", std::nullopt));
  const auto run_at_rank = [&](size_t rank) {
    const std::string a = cat("int64[", join(ir::Ints(rank, 1)), "] {3}");
    EXPECT_EQ(run(model, a, "int64[1] {0}").shape(), ir::Ints(rank + 1, 1));
  };
  constexpr size_t kKept = compiler::Method::kMaxVariants;
  for (size_t rank = 0; rank <= kKept; ++rank) {
    run_at_rank(rank);
    run_at_rank(0);
  }
  EXPECT_EQ(model.method().compile_count(), kKept + 1);
  run_at_rank(1);
  EXPECT_EQ(model.method().compile_count(), kKept + 2);
}

TEST_F(LoadedModel, ThreadsThatNeedOneVariantCompileItOnce) {
  compiler::Model model(source("Unsqueeze", std::vector{-1}));
  std::vector<std::jthread> threads;
  threads.reserve(8);
  for (int thread = 0; thread < 8; ++thread) {
    threads.emplace_back([&model, axis = thread % 2] {
      EXPECT_EQ(run(model, "int64[3] {1}", cat("int64[1] {", axis, "}")).shape()[axis], 1);
    });
  }
  threads.clear();
  EXPECT_EQ(model.method().compile_count(), 2);
}

TEST_F(LoadedModel, DumpsTheGraphAfterEveryPass) {
  const std::string dumps = folder_.path() + "/new/passes";
  const compiler::Model model(source("Add", std::vector{2}), {.dump_passes = dumps, .keeps_text = true});
  std::set<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(dumps)) names.insert(entry.path().filename());
  ASSERT_THAT(names, Contains(EndsWith("-fold_constants.txt")));
  EXPECT_THAT(names, Each(EndsWith(".txt")));
  EXPECT_EQ(*names.begin(), "00-import.txt");
  const auto last = map_file(dumps + "/" + *names.rbegin());
  EXPECT_EQ(std::string(reinterpret_cast<const char*>(last->bytes().data()), last->bytes().size()),
            model.method().text());
}

TEST_F(LoadedModel, SaysWhyItCannotDump) {
  const auto error_for = [&](const std::string& dumps) {
    return error_of(
        [&] { compiler::Model(source("Add", std::vector{2}), {.dump_passes = dumps}).threads(); });
  };
  EXPECT_THAT(error_for(path_ + "/below"),
              StartsWith(cat("io: ", path_, "/below: cannot make this folder: ")));
  std::filesystem::create_directory(folder_.path() + "/00-import.txt");
  EXPECT_THAT(error_for(folder_.path()), HasSubstr("00-import.txt: cannot write it: Is a directory"));
}

}  // namespace
}  // namespace sprat::testing
