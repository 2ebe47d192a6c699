// Reading the bytes of a file.
#include <gmock/gmock.h>

#include "harness/errors.h"
#include "harness/literals.h"
#include "harness/temporary_folder.h"
#include "ir/verify.h"
#include "onnx/model_writer.h"

namespace sprat::testing {
namespace {

using ::testing::HasSubstr;

ir::Tensor read(std::string_view message) { return onnx::read_tensor(source_of(message)); }

std::string small_model() {
  const std::string branch = node("b", "Neg", {"r"}) + output("b");
  return model(input("x", kFloat, {"n", "4"}) + input("c", kBool, {}) + list("shape", {0, 2, -1}) +
               initializer<float>("w", {2, 1}, {1, 2}) + node("s", "Reshape", {"x", "shape"}) +
               node("m", "MatMul", {"s", "w"}) + node("r", "Softmax", {"m"}, attribute("axis", 1)) +
               node("y", "If", {"c"}, subgraph("then_branch", branch) + subgraph("else_branch", branch)) +
               output("y"));
}

TEST(OnnxFile, LargeWeightsStayInTheFileAtAnyAlignment) {
  const std::vector<float> weights(10'000, 0.5F);
  for (const std::string name : {"w", "ww", "www", "wwww"}) {
    const TemporaryFolder folder;
    const std::string path =
        folder.write("m.onnx", model(initializer(name, {10'000}, weights) + output(name)));
    const onnx::Source source{map_file(path), path};
    const ir::Model result = std::get<ir::Model>(onnx::import_model(source));

    const ir::Tensor& tensor = *result.graph.outputs()[0]->constant();
    EXPECT_GT(tensor.bytes().data(), source.storage->bytes().data());
    EXPECT_LT(tensor.bytes().data(), &source.storage->bytes().back());
    EXPECT_EQ(tensor, ir::Tensor::of({10'000}, weights));
  }
}

TEST(OnnxFile, TypedNumbersMayBePackedOrNotAndComeInPieces) {
  const std::string pieces =
      number_field(7, -1) + bytes_field(7, varint(300) + varint(0)) + number_field(7, 7);
  EXPECT_EQ(read(tensor("t", kInt64, {2, 2}, pieces)), literal("int64[2,2] {-1, 300, 0, 7}"));
}

TEST(OnnxFile, AnyByteButZeroIsTrue) {
  EXPECT_EQ(read(tensor("t", kBool, {3}, raw_data<uint8_t>({0, 1, 200}))),
            ir::Tensor::copy_of(DType::boolean, {3}, ir::Tensor::of<uint8_t>({3}, {0, 1, 1}).bytes()));
}

TEST(OnnxFile, AShapeThatTheDataDoesNotFillAllocatesNothing) {
  EXPECT_THAT(error_of([] {
                read(tensor("t", kInt64, {1 << 30, 1 << 20}, number_field(7, 1)));
              }),
              HasSubstr("invalid_model: tensor \"t\": it holds 1 values"));
}

TEST(OnnxFile, UnknownFieldsAreSkipped) {
  const std::string unknown =
      number_field(900, 1) + bytes_field(901, "text") + varint(902 << 3 | 1) + "12345678";
  EXPECT_EQ(read(unknown + tensor("t", kFloat, {}, raw_data<float>({2})) + unknown),
            literal("float32[] {2}"));
}

TEST(OnnxFile, EveryCutIsRefusedAsOne) {
  const std::string whole = small_model();
  for (size_t size = 1; size < whole.size(); ++size) {
    EXPECT_THAT(error_of([&] { onnx::import_model(source_of(whole.substr(0, size))); }), HasSubstr("cut off"))
        << size;
  }
}

TEST(OnnxFile, EveryDamagedByteGivesAnErrorOrASoundGraph) {
  const std::string whole = small_model();
  int refused = 0;
  for (size_t place = 0; place < whole.size(); ++place) {
    for (const int flipped : {0x01, 0x08, 0x80, 0xff}) {
      std::string damaged = whole;
      damaged[place] = static_cast<char>(damaged[place] ^ flipped);
      try {
        const auto result = onnx::import_model(source_of(damaged));
        if (const auto* sound = std::get_if<ir::Model>(&result)) ir::verify(sound->graph);
      } catch (const Error&) {
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, std::ssize(whole));
}

TEST(OnnxFile, NestingHasALimit) {
  const auto nested = [](int depth) {
    std::string graph = output("x");
    for (int level = 0; level < depth; ++level) {
      graph = node("y", "If", {"c"}, subgraph("then_branch", graph) + subgraph("else_branch", output("x"))) +
              output("y");
    }
    return input("x", kFloat, {"1"}) + input("c", kBool, {}) + graph;
  };
  EXPECT_EQ(error_of([&] { imported(nested(32)); }), "no error");
  EXPECT_THAT(error_of([&] { imported(nested(33)); }), HasSubstr("nest deeper than the limit of 32"));
  EXPECT_THAT(error_of([&] { imported(nested(1000)); }), HasSubstr("nest deeper than the limit of 200"));
}

TEST(OnnxFile, ALongChainMayComeInReverseOrder) {
  constexpr int kLength = 100'000;
  std::string graph = input("v0", kFloat, {"n"}) + output(cat("v", kLength));
  for (int i = kLength; i > 0; --i) graph += node(cat("v", i), "Neg", {cat("v", i - 1)});
  const std::vector<ir::Node*> nodes = imported(graph).graph.nodes();
  EXPECT_EQ(nodes.size(), kLength);
}

}  // namespace
}  // namespace sprat::testing
