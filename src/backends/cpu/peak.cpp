#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>

#include "backends/cpu/cpu_backend.h"
#include "base/memory.h"

namespace sprat::cpu {
namespace {

// What all the pool's threads together get done in a nanosecond, in the best of some trials. `work` does one
// thread's share, and says how much that was.
template <class Work>
double best_rate(ThreadPool& pool, int trials, const Work& work) {
  double best = 0;
  for (int trial = 0; trial < trials; ++trial) {
    std::atomic<int64_t> done = 0;
    const auto start = std::chrono::steady_clock::now();
    pool.parallel_for(pool.threads(), [&](int64_t share, int) { done += work(share); });
    const std::chrono::duration<double, std::nano> elapsed = std::chrono::steady_clock::now() - start;
    best = std::max(best, static_cast<double>(done) / elapsed.count());
  }
  return best;
}

// About a millisecond: long beside waking a thread, and short enough that some trial goes undisturbed.
constexpr int64_t kSpinRounds = 500'000;
constexpr int kSpinTrials = 15;

// The system can take tenths of a second to move a new thread to an idle core. So this spins until the pool
// is nearly as many times faster than one thread as it has threads, or has had that long. It gives its rate.
double spin_until_spread(ThreadPool& pool) {
  constexpr double kSpread = 0.9;
  constexpr std::chrono::milliseconds kPatience{500};
  const auto spin = [&kernels = best_kernels()](int64_t) { return kernels.spin(kSpinRounds); };
  ThreadPool alone(1);
  const double single = best_rate(alone, kSpinTrials, spin);
  if (pool.threads() == 1) return single;
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  double best = 0;
  while (best < kSpread * single * pool.threads() && std::chrono::steady_clock::now() < deadline)
    best = std::max(best, best_rate(pool, kSpinTrials, spin));
  return std::max(best, best_rate(pool, kSpinTrials, spin));
}

double bandwidth_within(ThreadPool& pool, std::byte* memory, int64_t bytes) {
  // Each thread moves at least this much in a trial, which takes longer than waking it.
  constexpr int64_t kTrialBytes = 8 << 20;
  constexpr int kTrials = 4;
  const int64_t half = std::max(kAlignment, bytes / pool.threads() / 2 / kAlignment * kAlignment);
  const int64_t rounds = std::max<int64_t>(1, kTrialBytes / (2 * half));
  const auto rate_of = [&](const auto& pass) {
    return best_rate(pool, kTrials, [&](int64_t share) {
      // Volatile, so that no round can be left out.
      std::byte* volatile own = memory + share * 2 * half;
      int64_t moved = 0;
      for (int64_t round = 0; round < rounds; ++round) moved += pass(own);
      return moved;
    });
  };
  const auto copy = [half](std::byte* own) {
    std::memcpy(own + half, own, half);
    return 2 * half;
  };
  const auto read = [half](const std::byte* own) { return std::memchr(own, 0, 2 * half) ? 0 : 2 * half; };
  return std::max(rate_of(copy), rate_of(read));
}

}  // namespace

double measure_peak_gflops(int threads) {
  ThreadPool pool(threads);
  return spin_until_spread(pool);
}

std::vector<double> measure_bandwidths(int threads, const std::vector<int64_t>& sizes) {
  if (sizes.empty()) return {};
  ThreadPool pool(threads);
  const Memory memory(std::max(std::ranges::max(sizes), 2 * kAlignment * pool.threads()));
  std::memset(memory.data(), 1, memory.size());
  spin_until_spread(pool);
  std::vector<double> rates;
  rates.reserve(sizes.size());
  for (const int64_t bytes : sizes) rates.push_back(bandwidth_within(pool, memory.data(), bytes));
  return rates;
}

}  // namespace sprat::cpu
