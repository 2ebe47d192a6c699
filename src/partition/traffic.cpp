#include "partition/traffic.h"

#include <algorithm>

namespace sprat::partition {
namespace {

/// Up to this many, comparing a tensor's readers with each other is quicker than keeping counts.
constexpr size_t kFewReaders = 8;

}  // namespace

std::vector<double> bytes_by_turn(const Costs& costs, std::span<const size_t> turn_of, size_t turn_count) {
  std::vector<double> bytes(turn_count);
  std::vector<size_t> last_entered(turn_count, kNone);
  for (size_t id = 0; id < costs.tensors.size(); ++id) {
    const Costs::Tensor& tensor = costs.tensors[id];
    const size_t home = tensor.producer == kNone ? kNone : turn_of[tensor.producer];
    bool leaves = tensor.is_output;
    for (const size_t reader : costs.readers[id]) {
      const size_t turn = turn_of[reader];
      if (turn == home || std::exchange(last_entered[turn], id) == id) continue;
      bytes[turn] += tensor.bytes;
      leaves = true;
    }
    if (leaves && home != kNone) bytes[home] += tensor.bytes;
  }
  return bytes;
}

Traffic::Traffic(const Costs& costs, std::vector<size_t> turn_of)
    : costs_(costs), turn_of_(std::move(turn_of)) {}

double Traffic::move(size_t vertex, size_t turn) {
  const double before = bytes_around(vertex);
  for (const size_t tensor : costs_.operands[vertex]) {
    Crowd* crowd = crowd_of(tensor);
    if (!crowd) continue;
    ++(*crowd)[turn];
    if (--(*crowd)[turn_of_[vertex]] == 0) crowd->erase(turn_of_[vertex]);
  }
  turn_of_[vertex] = turn;
  return bytes_around(vertex) - before;
}

Traffic::Crowd* Traffic::crowd_of(size_t tensor) {
  if (costs_.readers[tensor].size() <= kFewReaders) return nullptr;
  Crowd& crowd = crowds_[tensor];
  if (crowd.empty()) {
    for (const size_t reader : costs_.readers[tensor]) ++crowd[turn_of_[reader]];
  }
  return &crowd;
}

size_t Traffic::turns_entered(size_t tensor) {
  const size_t producer = costs_.tensors[tensor].producer;
  const size_t home = producer == kNone ? kNone : turn_of_[producer];
  if (const Crowd* crowd = crowd_of(tensor)) return crowd->size() - crowd->count(home);
  const std::span<const size_t> readers = costs_.readers[tensor];
  size_t count = 0;
  for (size_t i = 0; i < readers.size(); ++i) {
    const size_t turn = turn_of_[readers[i]];
    const auto has_turn = [&](size_t reader) { return turn_of_[reader] == turn; };
    if (turn != home && std::ranges::none_of(readers.first(i), has_turn)) ++count;
  }
  return count;
}

double Traffic::bytes_around(size_t vertex) {
  double bytes = 0;
  for (const std::span<const size_t> ids : {costs_.operands[vertex], costs_.results[vertex]}) {
    for (const size_t id : ids) {
      const Costs::Tensor& tensor = costs_.tensors[id];
      const size_t entered = turns_entered(id);
      const bool leaves = tensor.producer != kNone && (tensor.is_output || entered > 0);
      bytes += tensor.bytes * static_cast<double>(entered + (leaves ? 1 : 0));
    }
  }
  return bytes;
}

}  // namespace sprat::partition
