#include <algorithm>
#include <array>
#include <cstdlib>
#include <string_view>

#include "backends/cpu/kernels/kernel_set.h"
#include "base/error.h"

namespace sprat::cpu {

extern const KernelSet kBaselineKernels;
extern const KernelSet kAvx2Kernels;
extern const KernelSet kAvx512Kernels;

std::vector<const KernelSet*> runnable_kernels() {
  std::vector<const KernelSet*> sets = {&kBaselineKernels};
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    sets.push_back(&kAvx2Kernels);
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw")) {
      sets.push_back(&kAvx512Kernels);
    }
  }
#endif
  return sets;
}

const KernelSet& best_kernels() {
  constexpr std::array<std::string_view, 3> kLevels = {"baseline", "avx2", "avx512"};
  const std::vector<const KernelSet*> sets = runnable_kernels();
  const char* cap = std::getenv("SPRAT_MAX_ISA");
  if (cap == nullptr || *cap == '\0') return *sets.back();
  const auto level = static_cast<size_t>(std::find(kLevels.begin(), kLevels.end(), cap) - kLevels.begin());
  if (level == kLevels.size()) {
    fail(ErrorCode::invalid_argument, "SPRAT_MAX_ISA is ", in_quotes(cap), "; unset it, or use one of ",
         join(kLevels, ", "));
  }
  return *sets[std::min(level, sets.size() - 1)];
}

}  // namespace sprat::cpu
