#include "backends/qnn/qnn_backend.h"

#include "backends/qnn/part/context.h"
#include "backends/qnn/part/support.h"

namespace sprat::qnn {
namespace {

// QNN takes rank 5, but is very slow on it.
constexpr int64_t kHighestRank = 4;
// A call to the NPU takes some tenths of a millisecond, and its tensors are copied. These are estimates.
constexpr backend::Overhead kCall = {.per_call = 5'000'000, .per_byte = 10};

class NpuBackend final : public backend::Backend {
 public:
  explicit NpuBackend(Options options) : options_(std::move(options)), npu_(Npu::open(options_)) {}

  std::string_view name() const override { return options_.name; }
  std::string configuration() const override { return to_string(options_); }
  std::string stored_configuration() const override { return to_string(stored(options_)); }
  backend::Limits limits() const override { return {.channels_last = true, .max_rank = kHighestRank}; }
  bool holds_halves(backend::Precision /*precision*/) const override { return true; }
  backend::Overhead overhead() const override { return kCall; }

  std::optional<std::string> refusal(const ir::Node& node) const override {
    return refusal_of(*npu_, std::array{&node});
  }
  std::vector<backend::Group> groups(const ir::Graph& graph) const override {
    return groups_of(*npu_, graph);
  }

  std::unique_ptr<const backend::Context> compile(std::vector<ir::Graph> parts, ThreadPool& /*pool*/,
                                                  backend::Precision /*precision*/) const override {
    return std::make_unique<Context>(*npu_, std::move(parts));
  }

  backend::LoadedContext load(const backend::LoadArguments& arguments) const override {
    auto context = std::make_unique<Context>(*npu_, arguments, options_.callbacks && arguments.is_provided);
    std::vector<backend::PartInterface> interfaces;
    for (const PartRecord& record : context->records())
      interfaces.push_back({record.input_types, record.output_types});
    return {std::move(context), std::move(interfaces)};
  }

 private:
  Options options_;
  std::unique_ptr<const Npu> npu_;
};

}  // namespace

std::unique_ptr<backend::Backend> open_backend(const Options& options) {
  return std::make_unique<NpuBackend>(options);
}

}  // namespace sprat::qnn
