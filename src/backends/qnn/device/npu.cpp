#include "backends/qnn/device/npu.h"

#include "backends/qnn/device/composing.h"
#include "backends/qnn/device/loaded_context.h"

namespace sprat::qnn {
namespace {

class OpenNpu final : public Npu {
 public:
  explicit OpenNpu(const Options& options) : device_(options) {}

  std::string version() const override { return device_.library.release; }
  std::optional<std::string> refusal(const GraphSpec& graph, const OpSpec& op) const override {
    return validator_refusal(device_, graph, op);
  }
  std::vector<std::byte> compile(std::span<const GraphSpec> graphs) const override {
    return compile_binary(device_, graphs);
  }
  std::unique_ptr<const NpuContext> load(std::span<const std::byte> binary, bool in_place) const override {
    return load_binary(device_, binary, in_place);
  }

 private:
  Device device_;
};

}  // namespace

std::unique_ptr<const Npu> Npu::open(const Options& options) { return std::make_unique<OpenNpu>(options); }

}  // namespace sprat::qnn
