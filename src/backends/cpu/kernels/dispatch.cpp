#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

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
extern const DotKernels kAvxVnniDots;
extern const DotKernels kAvx512VnniDots;
extern const DotKernels kAvx512BfloatDots;
extern const DotKernels kNeonDots;
extern const DotKernels kNeonSquareDots;

namespace {

#if defined(__x86_64__)

constexpr std::array<std::string_view, 6> kLevels = {"baseline", "avx2",        "avx_vnni",
                                                     "avx512",   "avx512_vnni", "avx512_bf16"};

// For the features that some compilers cannot ask for by name.
bool has_feature(unsigned leaf, unsigned subleaf, size_t index, int bit) {
  std::array<unsigned, 4> words{};
  __get_cpuid_count(leaf, subleaf, &words[0], &words[1], &words[2], &words[3]);
  return (words.at(index) >> bit & 1) != 0;
}

void add_sets_of_processor(std::vector<KernelSet>& sets) {
  const bool has_f16c = has_feature(1, 0, 2, 29);
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !has_f16c) return;
  sets.push_back(kAvx2Kernels);
  if (has_feature(7, 1, 0, 4)) sets.push_back(extended(sets.back(), "avx_vnni", kAvxVnniDots));
  if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512dq") ||
      !__builtin_cpu_supports("avx512bw"))
    return;
  sets.push_back(kAvx512Kernels);
  if (!__builtin_cpu_supports("avx512vnni")) return;
  sets.push_back(extended(sets.back(), "avx512_vnni", kAvx512VnniDots));
  if (has_feature(7, 1, 0, 5)) sets.push_back(extended(sets.back(), "avx512_bf16", kAvx512BfloatDots));
}

#elif defined(__aarch64__) && defined(__linux__)

constexpr std::array<std::string_view, 3> kLevels = {"baseline", "neon_dot", "neon_i8mm"};

void add_sets_of_processor(std::vector<KernelSet>& sets) {
  // Older C libraries have no names for these bits.
  constexpr unsigned long kDotProduct = 1UL << 20;
  constexpr unsigned long kMatrixProduct = 1UL << 13;
  if ((getauxval(AT_HWCAP) & kDotProduct) == 0) return;
  sets.push_back(extended(sets.back(), "neon_dot", kNeonDots));
  if ((getauxval(AT_HWCAP2) & kMatrixProduct) != 0)
    sets.push_back(extended(sets.back(), "neon_i8mm", kNeonSquareDots));
}

#else

constexpr std::array<std::string_view, 1> kLevels = {"baseline"};

void add_sets_of_processor(std::vector<KernelSet>& /*sets*/) {}

#endif

size_t level_of(std::string_view name) { return std::ranges::find(kLevels, name) - kLevels.begin(); }

}  // namespace

KernelSet extended(KernelSet set, const char* name, const DotKernels& dots) {
  set.name = name;
  if (dots.bytes != nullptr) set.dots.bytes = dots.bytes;
  if (dots.nibbles != nullptr) set.dots.nibbles = dots.nibbles;
  if (dots.bfloats != nullptr) set.dots.bfloats = dots.bfloats;
  return set;
}

std::vector<const KernelSet*> runnable_kernels() {
  // In an array, which nothing destroys while another thread may still run.
  static const auto kSets = [] {
    std::vector<KernelSet> found = {kBaselineKernels};
    add_sets_of_processor(found);
    std::array<KernelSet, kLevels.size()> all{};
    std::ranges::copy(found, all.begin());
    return all;
  }();
  std::vector<const KernelSet*> sets;
  for (const KernelSet& set : kSets) {
    if (set.name != nullptr) sets.push_back(&set);
  }
  return sets;
}

const KernelSet& best_kernels() {
  std::vector<const KernelSet*> sets = runnable_kernels();
  const char* cap = std::getenv("SPRAT_MAX_ISA");
  if (cap == nullptr || *cap == '\0') return *sets.back();
  if (level_of(cap) == kLevels.size()) {
    fail(ErrorCode::invalid_argument, "SPRAT_MAX_ISA is ", in_quotes(cap), "; unset it, or use one of ",
         join(kLevels, ", "));
  }
  while (level_of(sets.back()->name) > level_of(cap)) sets.pop_back();
  return *sets.back();
}

}  // namespace sprat::cpu
