// A graph of a loaded binary, and running it.
#pragma once

#include <list>
#include <mutex>
#include <string>
#include <vector>

#include "backends/qnn/device/device.h"
#include "backends/qnn/device/npu.h"
#include "backends/qnn/device/tensors.h"

namespace sprat::qnn {

class LoadedGraph final : public NpuGraph {
 public:
  /// It keeps nothing of `entry`. The context outlives it.
  LoadedGraph(const Device& device, abi::Handle context, const abi::GraphEntry& entry);

  const std::string& name() const { return name_; }
  std::span<const Port> inputs() const override { return std::span(ports_).first(input_count_); }
  std::span<const Port> outputs() const override { return std::span(ports_).subspan(input_count_); }
  void execute(std::span<const std::byte* const> inputs, std::span<std::byte* const> outputs,
               double* seconds) const override;

 private:
  void add_ports(std::span<const abi::Tensor> listed);
  double profiled_seconds(abi::Handle profile) const;

  const Device& device_;
  std::string name_;
  abi::Handle graph_ = nullptr;
  uint32_t input_count_;
  /// The inputs, and then the outputs.
  std::vector<Port> ports_;
  std::list<DescribedTensor> described_;

  mutable std::mutex running_;
  mutable std::vector<abi::Tensor> bound_;
};

}  // namespace sprat::qnn
