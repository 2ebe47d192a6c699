#include "partition/traffic.h"

#include "partition/estimate.h"

namespace sprat::partition {

Traffic::Traffic(const Flow& flow, std::vector<size_t> turn_of, size_t turn_count)
    : flow_(flow),
      turn_of_(std::move(turn_of)),
      turn_count_(turn_count),
      tensors_(flow.graph().value_id_limit()) {
  Estimator estimator;
  const auto describe = [&](const ir::Value& value) {
    tensors_[value.id()].bytes = estimator.bytes(value);
    tensors_[value.id()].producer = flow.producer(value);
  };
  for (const ir::Value* input : flow.graph().inputs()) describe(*input);
  for (const Flow::SizeList& list : flow.size_lists()) describe(*list.node->output());
  for (const ir::Value* output : flow.graph().outputs()) tensors_[output->id()].is_output = true;
  readings_.reserve(2 * flow.size());
  for (size_t vertex = 0; vertex < flow.size(); ++vertex) {
    for (const ir::Value* result : flow.node(vertex).outputs()) describe(*result);
    for (const ir::Value* operand : flow.node(vertex).inputs()) {
      if (!operand->constant()) count_reading(operand->id(), turn_of_[vertex], true);
    }
  }
}

double Traffic::move(size_t vertex, size_t turn) {
  const ir::Node& node = flow_.node(vertex);
  double change = 0;
  for (const ir::Value* operand : node.inputs()) {
    if (operand->constant()) continue;
    const double before = cost(operand->id());
    count_reading(operand->id(), turn_of_[vertex], false);
    count_reading(operand->id(), turn, true);
    change += cost(operand->id()) - before;
  }
  for (const ir::Value* result : node.outputs()) change -= cost(result->id());
  turn_of_[vertex] = turn;
  for (const ir::Value* result : node.outputs()) change += cost(result->id());
  return change;
}

std::vector<double> Traffic::bytes_by_turn() const {
  std::vector<double> bytes(turn_count_);
  for (const auto& [key, count] : readings_) {
    const Tensor& tensor = tensors_[key / turn_count_];
    const size_t turn = key % turn_count_;
    if (tensor.producer == kNone || turn_of_[tensor.producer] != turn) bytes[turn] += tensor.bytes;
  }
  for (size_t id = 0; id < tensors_.size(); ++id) {
    if (leaves(id)) bytes[turn_of_[tensors_[id].producer]] += tensors_[id].bytes;
  }
  return bytes;
}

void Traffic::count_reading(size_t id, size_t turn, bool add) {
  const size_t key = key_of(id, turn);
  if (add) {
    if (++readings_[key] == 1) ++tensors_[id].reading_turns;
  } else if (--readings_[key] == 0) {
    readings_.erase(key);
    --tensors_[id].reading_turns;
  }
}

size_t Traffic::turns_entered(size_t id) const {
  const Tensor& tensor = tensors_[id];
  const bool read_at_home =
      tensor.producer != kNone && readings_.contains(key_of(id, turn_of_[tensor.producer]));
  return tensor.reading_turns - (read_at_home ? 1 : 0);
}

bool Traffic::leaves(size_t id) const {
  return tensors_[id].producer != kNone && (tensors_[id].is_output || turns_entered(id) > 0);
}

double Traffic::cost(size_t id) const {
  return tensors_[id].bytes * static_cast<double>(turns_entered(id) + (leaves(id) ? 1 : 0));
}

}  // namespace sprat::partition
