// What a call has asked of its devices.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace sprat::backend {

struct Statistics {
  /// Tensors from the host, weights aside.
  int64_t uploads = 0;
  int64_t upload_bytes = 0;
  int64_t weight_uploads = 0;
  int64_t weight_upload_bytes = 0;
  int64_t downloads = 0;
  int64_t download_bytes = 0;
  int64_t submissions = 0;
  int64_t dispatches = 0;
  int64_t barriers = 0;
  /// Of command buffers, which are otherwise replayed.
  int64_t recordings = 0;
  /// Of device memory, and buffers that were at hand instead.
  int64_t allocations = 0;
  int64_t reuses = 0;
  /// Of pipelines, and requests that one of those served.
  int64_t compilations = 0;
  int64_t cache_hits = 0;
  int64_t peak_busy_workers = 0;

  // Where the calling thread's time went.
  double upload_seconds = 0;
  double compile_seconds = 0;
  double record_seconds = 0;
  double device_seconds = 0;
  double download_seconds = 0;

  /// That the host has only moved: by concats, transposes and other copies, and into the state.
  int64_t copied_bytes = 0;
};

template <class T>
using StatisticsField = std::pair<std::string_view, T Statistics::*>;
extern const std::array<StatisticsField<int64_t>, 16> kStatisticsCounts;
extern const std::array<StatisticsField<double>, 5> kStatisticsTimes;

/// A line for each field.
std::string to_string(const Statistics& statistics);

/// Those of this thread's call. Outside any scope, they are read by nobody.
Statistics& statistics();

/// Makes `statistics` this thread's.
class StatisticsScope {
 public:
  explicit StatisticsScope(Statistics& statistics);
  StatisticsScope(const StatisticsScope&) = delete;
  StatisticsScope& operator=(const StatisticsScope&) = delete;
  ~StatisticsScope();

 private:
  Statistics* outer_;
};

/// Adds its own lifetime to one of the times.
class PhaseTimer {
 public:
  explicit PhaseTimer(double Statistics::*phase) : phase_(phase) {}
  PhaseTimer(const PhaseTimer&) = delete;
  PhaseTimer& operator=(const PhaseTimer&) = delete;
  ~PhaseTimer() { statistics().*phase_ += std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  double Statistics::*phase_;
  Clock::time_point start_ = Clock::now();
};

}  // namespace sprat::backend
