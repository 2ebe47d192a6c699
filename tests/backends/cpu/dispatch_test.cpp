#include <gmock/gmock.h>

#include <cstdlib>
#include <optional>
#include <string>

#include "backends/cpu/cpu_backend.h"
#include "base/error.h"

namespace sprat::cpu {
namespace {

class Dispatch : public ::testing::Test {
 protected:
  Dispatch() {
    if (const char* cap = std::getenv(kVariable)) before_ = cap;
  }
  ~Dispatch() override { before_ ? setenv(kVariable, before_->c_str(), 1) : unsetenv(kVariable); }

  static std::string chosen_under(const char* cap) {
    setenv(kVariable, cap, 1);
    return best_kernels().name;
  }

 private:
  static constexpr const char* kVariable = "SPRAT_MAX_ISA";
  std::optional<std::string> before_;
};

TEST_F(Dispatch, ACapLowersTheChoiceAndNeverRaisesIt) {
  EXPECT_EQ(chosen_under("baseline"), "baseline");
#if defined(__x86_64__)
  EXPECT_THAT(chosen_under("avx2"), ::testing::AnyOf("baseline", "avx2"));
  EXPECT_EQ(chosen_under("avx512_bf16"), runnable_kernels().back()->name);
#endif
  for (const KernelSet* set : runnable_kernels()) EXPECT_EQ(chosen_under(set->name), set->name);
  EXPECT_EQ(chosen_under(""), runnable_kernels().back()->name);
}

TEST_F(Dispatch, AnUnknownCapListsTheKnownOnes) {
#if defined(__x86_64__)
  const std::string known = "baseline, avx2, avx_vnni, avx512, avx512_vnni, avx512_bf16";
#elif defined(__aarch64__) && defined(__linux__)
  const std::string known = "baseline, neon_dot, neon_i8mm";
#else
  const std::string known = "baseline";
#endif
  EXPECT_THAT([] { chosen_under("sse9"); },
              ::testing::ThrowsMessage<Error>(
                  ::testing::StrEq(R"(SPRAT_MAX_ISA is "sse9"; unset it, or use one of )" + known)));
}

}  // namespace
}  // namespace sprat::cpu
