#include <algorithm>
#include <atomic>
#include <chrono>

#include "backends/cpu/cpu_backend.h"

namespace sprat::cpu {

double measure_peak_gflops(int threads) {
  // About 10 ms a trial: long beside waking a thread, and short enough that some trial goes undisturbed.
  constexpr int64_t kRounds = 5'000'000;
  // The system can take tenths of a second to move a new thread to an idle core.
  const int trials = threads == 1 ? 15 : 100;
  const KernelSet& kernels = best_kernels();
  ThreadPool pool(threads);
  double best = 0;
  for (int trial = 0; trial < trials; ++trial) {
    std::atomic<int64_t> operations = 0;
    const auto start = std::chrono::steady_clock::now();
    pool.parallel_for(pool.threads(), [&](int64_t, int) { operations += kernels.spin(kRounds); });
    const std::chrono::duration<double, std::nano> elapsed = std::chrono::steady_clock::now() - start;
    best = std::max(best, static_cast<double>(operations) / elapsed.count());
  }
  return best;
}

}  // namespace sprat::cpu
