#include "backends/qnn/options.h"

#include "backends/qnn/specs.h"

namespace sprat::testing {
namespace {

constexpr std::string_view kEveryOption =
    "qnn:name=npu:library=/opt/qnn:soc=SM8750:performance=burst:vtcm=4:priority=low:share_weights";

TEST(QnnOptions, HaveOneSpelling) {
  EXPECT_EQ(to_string(qnn_options(kEveryOption)), kEveryOption);
  EXPECT_EQ(to_string(qnn_options("qnn:vtcm=2:priority=normal:soc=SM8550")), "qnn:soc=SM8550:vtcm=2");
  EXPECT_EQ(to_string(qnn_options("qnn:soc=SM8650")), "qnn");
}

TEST(QnnOptions, ABinaryStoresOnlyThoseThatShapedIt) {
  EXPECT_EQ(to_string(stored(qnn_options(kEveryOption))), "qnn:name=npu:soc=SM8750:vtcm=4:share_weights");
}

TEST(QnnOptions, AWrongValueGetsTheRightOnes) {
  EXPECT_THAT(error_of([] { qnn_options("qnn:soc=8650"); }),
              ::testing::StartsWith("invalid_argument: back end \"qnn:soc=8650\": there is no SoC \"8650\"; "
                                    "soc must be one of SM8450, SM8475, SM8550, SM8650"));
  EXPECT_THAT(error_of([] { qnn_options("qnn:performance=fast"); }),
              ::testing::EndsWith("performance must be one of system, power_saver, balanced, high, burst"));
  EXPECT_THAT(error_of([] { qnn_options("qnn:vtcm=-1"); }),
              ::testing::HasSubstr("vtcm must be a whole number"));
}

}  // namespace
}  // namespace sprat::testing
