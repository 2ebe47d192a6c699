// The AVX-512 kernels, compiled for any processor by way of SIMDe.
#include "backends/cpu/kernel_sets.h"

#include <simde/x86/avx512/madd.h>
#include <simde/x86/avx512/max.h>
#include <simde/x86/avx512/min.h>
#include <simde/x86/avx512/sqrt.h>

#include <cstring>
#include <string_view>

namespace {

// SIMDe has these two only from version 0.8. As in the hardware, a lane that is masked off touches no memory.
simde__m512 masked_load(uint16_t mask, const void* from) {
  simde__m512 x = {};
  for (int lane = 0; lane < 16; ++lane) {
    float value = 0;
    if (mask >> lane & 1) std::memcpy(&value, static_cast<const char*>(from) + lane * 4, 4);
    x[lane] = value;
  }
  return x;
}

void masked_store(void* to, uint16_t mask, simde__m512 x) {
  for (int lane = 0; lane < 16; ++lane) {
    const float value = x[lane];
    if (mask >> lane & 1) std::memcpy(static_cast<char*>(to) + lane * 4, &value, 4);
  }
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier)
#define _mm512_madd_epi16(a, b) simde_mm512_madd_epi16(simde__m512i(a), simde__m512i(b))
#define _mm512_max_ps simde_mm512_max_ps
#define _mm512_min_ps simde_mm512_min_ps
#define _mm512_sqrt_ps simde_mm512_sqrt_ps
#define _mm512_maskz_loadu_ps masked_load
#define _mm512_mask_storeu_ps masked_store
// SIMDe's gives the same bits, but unoptimised it would take three quarters of the whole suite's time.
#define _mm512_fmadd_ps(a, b, c) ((a) * (b) + (c))
// NOLINTEND(bugprone-reserved-identifier)

#include "backends/cpu/kernels/isa/avx512.h"

#include "backends/cpu/kernels/generic/all.h"

namespace sprat::testing {

std::vector<const cpu::KernelSet*> kernel_sets() {
  static constexpr cpu::KernelSet kEmulated = cpu::make_kernel_set("avx512_emulated");
  std::vector<const cpu::KernelSet*> sets = cpu::runnable_kernels();
  if (std::string_view(sets.back()->name) != "avx512") sets.push_back(&kEmulated);
  return sets;
}

}  // namespace sprat::testing
