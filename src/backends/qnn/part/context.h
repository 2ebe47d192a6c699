// All of a program's parts, as the graphs of one QNN context binary.
#pragma once

#include <mutex>

#include "backend/backend.h"
#include "backends/qnn/part/part_record.h"

namespace sprat::qnn {

class Context final : public backend::Context {
 public:
  /// The NPU gets the binary only at the first run, so a model can be compiled where it cannot run.
  Context(const Npu& npu, std::vector<ir::Graph> parts);
  Context(const Npu& npu, const backend::LoadArguments& arguments, bool in_place);

  const backend::Part& part(size_t index) const override { return *parts_.at(index); }
  int64_t weight_bytes() const override { return std::ssize(binary_); }
  backend::SavedContext save() const override;

  std::span<const std::byte> binary() const { return binary_; }
  std::span<const PartRecord> records() const { return records_; }

 private:
  class GraphPart;
  void add_parts();
  void load(bool in_place) const;
  const NpuGraph& graph(size_t index) const;

  const Npu& npu_;
  /// The binary, unless a loader holds it.
  Memory own_;
  std::span<const std::byte> binary_;
  uint64_t checksum_ = 0;
  std::vector<PartRecord> records_;
  std::vector<std::unique_ptr<const backend::Part>> parts_;

  mutable std::mutex mutex_;
  mutable std::unique_ptr<const NpuContext> loaded_;
  mutable std::vector<const NpuGraph*> graphs_;
};

}  // namespace sprat::qnn
