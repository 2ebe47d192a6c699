#include "backend/statistics.h"

#include "base/text.h"

namespace sprat::backend {
namespace {

thread_local Statistics* current_statistics = nullptr;
thread_local Statistics unread_statistics;

}  // namespace

const std::array<StatisticsField<int64_t>, 16> kStatisticsCounts = {{
    {"uploads", &Statistics::uploads},
    {"upload_bytes", &Statistics::upload_bytes},
    {"weight_uploads", &Statistics::weight_uploads},
    {"weight_upload_bytes", &Statistics::weight_upload_bytes},
    {"downloads", &Statistics::downloads},
    {"download_bytes", &Statistics::download_bytes},
    {"submissions", &Statistics::submissions},
    {"dispatches", &Statistics::dispatches},
    {"barriers", &Statistics::barriers},
    {"recordings", &Statistics::recordings},
    {"allocations", &Statistics::allocations},
    {"reuses", &Statistics::reuses},
    {"compilations", &Statistics::compilations},
    {"cache_hits", &Statistics::cache_hits},
    {"peak_busy_workers", &Statistics::peak_busy_workers},
    {"copied_bytes", &Statistics::copied_bytes},
}};

const std::array<StatisticsField<double>, 5> kStatisticsTimes = {{
    {"upload_seconds", &Statistics::upload_seconds},
    {"compile_seconds", &Statistics::compile_seconds},
    {"record_seconds", &Statistics::record_seconds},
    {"device_seconds", &Statistics::device_seconds},
    {"download_seconds", &Statistics::download_seconds},
}};

std::string to_string(const Statistics& statistics) {
  std::string text;
  for (const auto& [name, field] : kStatisticsCounts) text += cat(name, ' ', statistics.*field, '\n');
  for (const auto& [name, field] : kStatisticsTimes)
    text += cat(name, ' ', std::to_string(statistics.*field), '\n');
  return text;
}

Statistics& statistics() { return current_statistics ? *current_statistics : unread_statistics; }

StatisticsScope::StatisticsScope(Statistics& statistics)
    : outer_(std::exchange(current_statistics, &statistics)) {}

StatisticsScope::~StatisticsScope() { current_statistics = outer_; }

}  // namespace sprat::backend
