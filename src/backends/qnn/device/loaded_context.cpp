#include "backends/qnn/device/loaded_context.h"

#include <algorithm>
#include <array>
#include <list>
#include <optional>

#include "backends/qnn/device/complaints.h"
#include "backends/qnn/device/loaded_graph.h"
#include "backends/qnn/device/weight_lender.h"
#include "base/log.h"

namespace sprat::qnn {
namespace {

// The emulator would run a binary for any SoC, and QNN takes some of older releases, which we have not
// tested.
void check_made_for(const Device& device, const abi::Contents& contents) {
  const std::string& release = device.library.release;
  if (contents.version != abi::Contents::kVersion || release_of(contents.build_id) != release) {
    fail(ErrorCode::other_version, "the binary was made by QNN ", release_of(contents.build_id),
         ", but this is QNN ", release, "; compile the model again, or use that release's libraries");
  }
  if (contents.backend != abi::kHtpBackend) {
    fail(ErrorCode::other_device, "the binary is for another of QNN's back ends; compile the model again");
  }
  if (contents.soc_model == device.soc.model) return;
  const std::span socs = known_socs();
  const auto soc = std::ranges::find(socs, contents.soc_model, &Soc::model);
  fail(ErrorCode::other_device, "the binary was compiled for ",
       soc != socs.end() ? std::string(soc->name) : cat("the SoC numbered ", contents.soc_model), ", not ",
       device.soc.name, "; compile the model again with qnn:soc=", device.soc.name);
}

class ContextOfBinary final : public NpuContext {
 public:
  ContextOfBinary(const Device& device, std::span<const std::byte> binary, bool in_place) {
    check_signal();
    const abi::SystemCalls& system = *device.library.system;
    Complaints complaints(device.calls);
    abi::Handle made = nullptr;
    complaints.check(system.create_reader(&made), "create a reader of binaries");
    const Owned reader(made, {.call = system.free_reader});
    const abi::Contents* contents = nullptr;
    uint64_t contents_bytes = 0;
    const abi::Status status =
        system.read_contents(reader.get(), binary.data(), binary.size(), &contents, &contents_bytes);
    if (static_cast<uint16_t>(status) == abi::kNoMemory) complaints.check(status, "read the binary");
    if (status != 0 || !contents) {
      fail(ErrorCode::damaged_binary, "QNN cannot read the binary's list of graphs; compile the model again");
    }
    check_made_for(device, *contents);

    create(device, binary, in_place);
    for (const abi::GraphEntry& entry : std::span(contents->graphs, contents->graph_count)) {
      graphs_.emplace_back(device, context_.get(), entry);
    }
    check_signal();
  }

  const NpuGraph* graph(std::string_view name) const override {
    const auto found = std::ranges::find(graphs_, name, &LoadedGraph::name);
    return found == graphs_.end() ? nullptr : &*found;
  }

 private:
  void create(const Device& device, std::span<const std::byte> binary, bool in_place) {
    const abi::Calls& calls = device.calls;
    const abi::Setting priority = device.priority();
    const std::array<const abi::Setting*, 2> settings = {&priority};
    abi::Handle made = nullptr;
    if (in_place && calls.load_context_with_callbacks) {
      lender_.emplace(device.library, binary);
      const Complaints complaints(calls);
      const abi::Status status = calls.load_context_with_callbacks(
          device.backend(), device.handle(), settings.data(), lender_->callbacks(), binary.data(),
          binary.size(), &made, nullptr, nullptr);
      if (status == 0) {
        context_ = device.own_context(made);
        return;
      }
      log_message(LogLevel::info, cat("QNN takes no weights through callbacks, so it copies them: ",
                                      complaints.reason(status)));
    }
    Complaints complaints(calls);
    const abi::Status status = calls.load_context(device.backend(), device.handle(), settings.data(),
                                                  binary.data(), binary.size(), &made, nullptr);
    if (static_cast<uint16_t>(status) == abi::kNotSupported) {
      fail(ErrorCode::other_device, "QNN cannot load the binary here: ", complaints.reason(status),
           "; for the emulator, compile without share_weights");
    }
    complaints.check(status, "load the binary");
    context_ = device.own_context(made);
  }

  std::optional<WeightLender> lender_;
  Owned context_;
  std::list<LoadedGraph> graphs_;
};

}  // namespace

std::unique_ptr<const NpuContext> load_binary(const Device& device, std::span<const std::byte> binary,
                                              bool in_place) {
  return std::make_unique<ContextOfBinary>(device, binary, in_place);
}

}  // namespace sprat::qnn
