#include "runtime/signature.h"

#include <gmock/gmock.h>

#include "harness/errors.h"

namespace sprat::runtime {
namespace {

using ::testing::EndsWith;
using testing::error_of;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;
using Declared = std::vector<DeclaredSize>;

std::string error_for(const Declared& declared, const ir::Ints& shape, DType dtype = DType::f32) {
  const Signature signature({{"pixel_values", DType::f32, declared}}, {});
  return error_of([&] { signature.check(0, {dtype, shape}); });
}

std::string error_for_names(const std::vector<std::string_view>& names) {
  const Signature signature({{"input_ids", DType::i64, Declared{}}, {"attention_mask", DType::i64}}, {});
  std::vector<Feed> feeds;
  feeds.reserve(names.size());
  for (const std::string_view name : names) feeds.push_back({name, {DType::i64}});
  std::vector<host::ConstArray> arrays;
  return error_of([&] { signature.arrange(feeds, arrays); });
}

TEST(Signature, PutsFeedsInOrder) {
  const Signature signature({{"a", DType::f32}, {"b", DType::i8}}, {});
  std::vector<host::ConstArray> arrays;
  signature.arrange(std::vector<Feed>{{"b", {DType::i8}}, {"a", {DType::f32}}}, arrays);
  ASSERT_EQ(arrays.size(), 2);
  EXPECT_EQ(arrays[0].dtype, DType::f32);
  EXPECT_EQ(arrays[1].dtype, DType::i8);
}

TEST(Signature, SuggestsANameOnlyIfOneIsNear) {
  EXPECT_EQ(error_for_names({"input_id", "attention_mask"}),
            R"(invalid_input: there is no input "input_id" (did you mean "input_ids"?); )"
            R"(the model takes "input_ids" int64[], "attention_mask" int64[...])");
  EXPECT_THAT(error_for_names({"Mask"}), HasSubstr(R"(did you mean "attention_mask"?)"));
  EXPECT_THAT(error_for_names({"pixels"}), Not(HasSubstr("did you mean")));
  EXPECT_THAT(error_for_names({"input_ids", "attention_mask", "a\n"}), HasSubstr(R"(no input "a\x0a";)"));
}

TEST(Signature, NamesWhatIsMissingOrRepeated) {
  EXPECT_THAT(error_for_names({"input_ids"}),
              StartsWith(R"(invalid_input: input "attention_mask" is missing; the)"));
  EXPECT_THAT(error_for_names({}), HasSubstr(R"(inputs "input_ids", "attention_mask" are missing)"));
  EXPECT_EQ(error_for_names({"input_ids", "input_ids"}),
            R"(invalid_input: input "input_ids" is given twice)");
}

TEST(Signature, RecognisesTheOtherLayout) {
  EXPECT_EQ(error_for({"batch", 3, 224, 224}, {1, 224, 224, 3}),
            R"(invalid_input: input "pixel_values": expected float32[batch,3,224,224], got )"
            "float32[1,224,224,3]; it looks channels-last, so transpose it with (0, 3, 1, 2)");
  EXPECT_THAT(error_for({1, "h", "w", 3}, {1, 3, 8, 9}),
              EndsWith("it looks channels-first, so transpose it with (0, 2, 3, 1)"));
  EXPECT_THAT(error_for({1, 80, "time"}, {1, 300, 80}),
              EndsWith("its last two axes look swapped, so transpose it with (0, 2, 1)"));
}

TEST(Signature, RecognisesAMissingOrSpareBatchAxis) {
  EXPECT_THAT(error_for({"n", 3, 8, 8}, {3, 8, 8}),
              EndsWith("it lacks the batch axis, so add one of size 1 in front"));
  EXPECT_THAT(error_for({"n", 3, 8, 8}, {8, 8, 3}),
              EndsWith("in front; then it looks channels-last, so transpose it with (0, 3, 1, 2)"));
  EXPECT_THAT(error_for({3, 8}, {1, 3, 8}),
              EndsWith("the model takes no batch axis, so drop the first axis"));
}

TEST(Signature, OtherwiseNamesTheRankTheAxisOrTheType) {
  EXPECT_THAT(error_for({"n", 3, 8, 8}, {5}), EndsWith("its rank must be 4, not 1"));
  EXPECT_THAT(error_for({"n", 3, 8, 8}, {2, 3, 9, 8}), HasSubstr("the model fixes axis 2 at 8"));
  EXPECT_THAT(error_for({2}, {2}, DType::f64),
              EndsWith("expected float32[2], got float64[2]; convert it to float32"));
}

TEST(Signature, RefusesAMisalignedAddressAndTooManyAxes) {
  const Signature signature({{"x", DType::f32}}, {});
  alignas(4) const std::array<std::byte, 8> bytes{};
  EXPECT_THAT(error_of([&] {
                signature.check(0, {DType::f32, {}, bytes.data() + 2});
              }),
              HasSubstr("its address is not a multiple of 4"));
  EXPECT_THAT(error_of([&] {
                signature.check(0, {DType::f32, ir::Ints(13, 1)});
              }),
              EndsWith("no rank may be above 12"));
}

}  // namespace
}  // namespace sprat::runtime
