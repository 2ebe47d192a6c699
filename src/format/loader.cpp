#include "format/loader.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "backend/registry.h"
#include "base/checksum.h"
#include "base/log.h"
#include "base/signal.h"
#include "format/provided.h"
#include "format/validate.h"

namespace sprat::format {
namespace {

constexpr std::string_view kFallbackDevice = "cpu";

using Device = std::shared_ptr<const backend::Backend>;

// The weights of a store, and what keeps each of its sections alive.
struct Fetched {
  std::vector<std::shared_ptr<const Storage>> keepers;
  std::vector<std::span<const std::byte>> weights;
};

struct Checksummed {
  std::span<const std::byte> bytes;
  uint64_t checksum = 0;
};

void check_all(const std::vector<Checksummed>& weights) {
  for (const Checksummed& weight : weights) {
    if (checksum(weight.bytes) == weight.checksum) continue;
    fail(ErrorCode::damaged_binary, "the binary that it was loaded from is damaged: a weight does not match ",
         "its checksum; copy or compile it again");
  }
}

// Members are destroyed from the last, so the weights outlive the context.
struct ContextAndWeights {
  Fetched weights;
  std::shared_ptr<const backend::Context> context;
};

// A fallback that was not needed. It is never run, but can be saved again.
class IdleFallback final : public backend::Context {
 public:
  IdleFallback(const Payload& payload, Fetched fetched, const std::vector<size_t>& callers)
      : keepers_(std::move(fetched.keepers)), saved_{.code = {payload.code.begin(), payload.code.end()}} {
    // Saving asks of a weight's parts only which method they belong to, so one part of that will do.
    std::map<std::optional<size_t>, std::vector<size_t>> witnesses;
    for (size_t part = 0; part < callers.size(); ++part) witnesses[callers[part]] = {part};
    for (size_t i = 0; i < fetched.weights.size(); ++i) {
      const Weight& weight = payload.store.weights[i];
      saved_.weights.push_back({fetched.weights[i]});
      if (weight.size > 0)
        saved_.weights.back().parts = witnesses[payload.store.sections[weight.section].method];
    }
  }

  const backend::Part& part(size_t /*index*/) const override { internal_error("a fallback was not loaded"); }
  int64_t weight_bytes() const override { return 0; }
  backend::SavedContext save() const override { return saved_; }

 private:
  std::vector<std::shared_ptr<const Storage>> keepers_;
  backend::SavedContext saved_;
};

std::string_view kind_of(std::string_view configuration) {
  return configuration.substr(0, configuration.find(':'));
}

std::shared_ptr<const Storage> aligned_copy(std::span<const std::byte> bytes) {
  Memory copy(std::ssize(bytes));
  copy_checking_signal(bytes.data(), copy.size(), copy.data());
  return own(std::move(copy));
}

// Fetches the self-test's section whenever it is asked for, and never before.
class StoredSamples {
 public:
  StoredSamples(const Source& source, Store store)
      : binary_(source.binary), provider_(source.provider), store_(std::move(store)) {}

  std::shared_ptr<const Storage> fetch() {
    const Section& section = store_.sections[0];
    const std::lock_guard lock(mutex_);
    const std::shared_ptr<const Storage> keeper =
        binary_ ? binary_ : ask_for(provider_, store_.first_section, section);
    std::shared_ptr<const Storage> copy =
        aligned_copy(keeper->bytes().subspan(binary_ ? section.offset : 0, section.size));
    // Or else a damaged file would pass for a bad device.
    reporting_damage([&] { check_weight(store_, store_.weights[0], copy->bytes()); });
    return copy;
  }

 private:
  std::shared_ptr<const Storage> binary_;
  std::shared_ptr<WeightProvider> provider_;
  Store store_;
  /// A provider has a section out only once at a time.
  std::mutex mutex_;
};

class Loader {
 public:
  Loader(const Source& source, const LoadOptions& options, runtime::Profile::Stopwatch& stopwatch)
      : source_(source),
        options_(options),
        stopwatch_(stopwatch),
        structure_(read_structure(source.bytes)),
        callers_(structure_.callers(structure_.contexts.size())),
        spec_{.homes = structure_.homes,
              .settings = options.settings.over(structure_.settings),
              .compile_options = std::move(structure_.compile_options)} {
    for (const ContextRecord& record : structure_.contexts)
      ++contexts_by_kind_[kind_of(record.configuration)];
  }

  std::shared_ptr<const runtime::Program> run() && {
    finish("structure");
    if (options_.refuses_idle_devices) refuse_idle_devices();
    fill_constants();
    for (size_t i = 0; i < structure_.contexts.size(); ++i) add_context(structure_.contexts[i], callers_[i]);

    std::vector<const backend::PartInterface*> parts;
    parts.reserve(spec_.homes.size());
    std::vector<size_t> counts(interfaces_.size());
    for (const size_t home : spec_.homes) parts.push_back(&interfaces_[home][counts[home]++]);
    spec_.methods = std::move(structure_.methods);
    for (runtime::Method& method : spec_.methods) reporting_damage([&] { link_calls(method.body, parts); });
    spec_.check_weights = [kept = std::move(constants_), weights = std::move(in_use_)] {
      check_all(weights);
    };
    if (structure_.self_test) {
      const auto samples = std::make_shared<StoredSamples>(source_, std::move(*structure_.self_test));
      spec_.self_test = [samples] { return samples->fetch(); };
      spec_.is_self_test_provided = !source_.binary;
    }
    auto program = std::make_shared<const runtime::Program>(std::move(spec_));
    finish("link");

    for (const std::string& warning : warnings_) {
      log_message(LogLevel::warning, source_.path.empty() ? warning : cat(source_.path, ": ", warning));
    }
    return program;
  }

 private:
  void finish(std::string_view phase) {
    stopwatch_.lap(phase);
    check_signal();
  }

  void suboptimal(const std::string& reason) {
    if (spec_.settings.strict.value_or(false)) {
      fail(ErrorCode::suboptimal, reason, " (a load that is not strict would go on, with a warning)");
    }
    if (std::ranges::count(warnings_, reason) == 0) warnings_.push_back(reason);
  }

  // Weights that are not `to_be_run` may lie at any alignment.
  Fetched fetch(const Store& store, bool to_be_run) {
    Fetched fetched;
    std::vector<std::span<const std::byte>> sections;
    for (const Section& section : store.sections) {
      check_signal();
      std::shared_ptr<const Storage> keeper = source_.binary;
      if (!keeper) keeper = ask_for(source_.provider, store.first_section + sections.size(), section);
      std::span bytes = keeper->bytes().subspan(source_.binary ? section.offset : 0, section.size);
      if (to_be_run && reinterpret_cast<uintptr_t>(bytes.data()) % kAlignment != 0) {
        suboptimal(cat("the weights are misaligned in their file, so must be copied; put the binary at a ",
                       "multiple of ", kAlignment, " bytes"));
        keeper = aligned_copy(bytes);
        bytes = keeper->bytes();
      }
      fetched.keepers.push_back(std::move(keeper));
      sections.push_back(bytes);
    }
    for (const Weight& weight : store.weights) {
      fetched.weights.emplace_back();
      if (weight.size > 0)
        fetched.weights.back() = sections[weight.section].subspan(weight.offset, weight.size);
    }
    finish("weights");

    if (!spec_.settings.verify_weights.value_or(false)) return fetched;
    for (const Weight& weight : store.weights) {
      if (weight.size > 0) reporting_damage([&] { check_weight(store, weight, sections[weight.section]); });
    }
    finish("verify");
    return fetched;
  }

  void note_in_use(const Store& store, const Fetched& fetched) {
    for (size_t i = 0; i < store.weights.size(); ++i) {
      if (store.weights[i].size > 0) in_use_.push_back({fetched.weights[i], store.weights[i].checksum});
    }
  }

  void fill_constants() {
    const Fetched& fetched = constants_ = fetch(structure_.constant_store, true);
    note_in_use(structure_.constant_store, fetched);
    auto elements = structure_.constants.begin();
    const auto tensor_of = [&](const ir::TensorType& type) {
      const auto& [position, bytes] = *elements++;
      if (!position || fetched.weights[*position].empty()) {
        return ir::Tensor::copy_of(type.dtype, ir::to_ints(type.shape), bytes);
      }
      const size_t section = structure_.constant_store.weights[*position].section;
      return ir::Tensor(type.dtype, ir::to_ints(type.shape), fetched.keepers[section],
                        fetched.weights[*position]);
    };
    for (runtime::Method& method : structure_.methods) {
      for_each_routine(method.body, [&](runtime::Routine& routine) {
        for (auto& [slot, tensor] : routine.constants) tensor = tensor_of(routine.slots[slot].type);
      });
    }
  }

  void refuse_idle_devices() const {
    for (const Device& device : options_.devices) {
      if (device->name() == kFallbackDevice || contexts_by_kind_.contains(kind_of(device->configuration())))
        continue;
      fail(ErrorCode::invalid_argument, "the binary has no part for the back end ", in_quotes(device->name()),
           "; compile the ONNX model for that one");
    }
  }

  // The caller's, by kind and name; or by kind alone, where that leaves no doubt.
  Device given_device(std::string_view name, std::string_view kind) {
    std::vector<Device> of_kind;
    for (const Device& device : options_.devices) {
      if (kind_of(device->configuration()) != kind) continue;
      if (device->name() == name) return device;
      of_kind.push_back(device);
    }
    return of_kind.size() == 1 && contexts_by_kind_[kind] <= 1 ? of_kind[0] : nullptr;
  }

  Device device_for(std::string_view name, const std::string& configuration) {
    if (Device given = given_device(name, kind_of(configuration))) return given;
    if (!options_.open_device) fail(ErrorCode::other_device, "no such device was given");
    try {
      Device device = options_.open_device(configuration);
      if (device->configuration() == device->stored_configuration()) return device;
      fail(ErrorCode::other_device, "those options are for the process to choose, and not for a binary");
    } catch (const Error& error) {
      const ErrorCode code = error.code();
      if (code == ErrorCode::aborted || code == ErrorCode::timed_out || code == ErrorCode::out_of_memory)
        throw;
      fail(ErrorCode::other_device, error.what());
    }
  }

  // Adds the context, or else says why the device cannot have it.
  std::optional<std::string> try_on(std::string_view name, const std::string& configuration,
                                    const Payload& payload, size_t part_count) {
    bool is_providing = false;
    try {
      const Device device = device_for(name, configuration);
      finish("devices");
      is_providing = true;
      const auto kept = std::make_shared<ContextAndWeights>(ContextAndWeights{fetch(payload.store, true)});
      is_providing = false;

      backend::LoadedContext loaded = reporting_damage([&] {
        backend::LoadedContext context =
            device->load({payload.code, kept->weights.weights,
                          [&](const std::string& why) { suboptimal(why); }, source_.provider != nullptr});
        if (context.parts.size() == part_count) return context;
        fail_damaged("a context has ", context.parts.size(), " parts, and must have ", part_count);
      });
      kept->context = backend::share(device, std::move(loaded.context));
      note_in_use(payload.store, kept->weights);
      interfaces_.push_back(std::move(loaded.parts));
      spec_.contexts.push_back(
          {std::string(device->name()), device->stored_configuration(), {kept, kept->context.get()}});
      finish("back ends");
      return std::nullopt;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::other_device || is_providing) throw;
      return cat("the binary needs the device ", in_quotes(configuration), " (", error.what(), ")");
    }
  }

  void add_context(const ContextRecord& record, const std::vector<size_t>& callers) {
    const bool turns_to_cpu = options_.uses_fallback && kind_of(record.configuration) != kFallbackDevice;
    if (turns_to_cpu && !record.fallback) {
      fail(ErrorCode::other_device, "the binary has no CPU fallback for its parts on ",
           in_quotes(record.configuration), "; compile it with one, as by --cpu-fallback");
    }
    std::optional<std::string> obstacle =
        turns_to_cpu ? "" : try_on(record.backend, record.configuration, record.payload, callers.size());
    if (!obstacle && record.fallback && source_.binary) {
      Fetched idle = fetch(record.fallback->store, false);
      note_in_use(record.fallback->store, idle);
      spec_.contexts.back().fallback =
          std::make_shared<IdleFallback>(*record.fallback, std::move(idle), callers);
    }
    if (obstacle && record.fallback) {
      if (!turns_to_cpu)
        suboptimal(
            cat(*obstacle, ", so its parts must run on the CPU; compile it for this machine's devices"));
      obstacle = try_on(kFallbackDevice, std::string(kFallbackDevice), *record.fallback, callers.size());
    }
    if (!obstacle) return;
    fail(ErrorCode::other_device, *obstacle, "; compile it for this machine's devices",
         record.fallback ? "" : ", or with a CPU fallback");
  }

  const Source& source_;
  const LoadOptions& options_;
  runtime::Profile::Stopwatch& stopwatch_;
  Structure structure_;
  std::vector<std::vector<size_t>> callers_;
  std::map<std::string_view, size_t> contexts_by_kind_;

  runtime::ProgramSpec spec_;
  Fetched constants_;
  std::vector<Checksummed> in_use_;
  std::vector<std::vector<backend::PartInterface>> interfaces_;
  /// They are logged only if the load succeeds.
  std::vector<std::string> warnings_;
};

}  // namespace

std::shared_ptr<const runtime::Program> load(const Source& source, const LoadOptions& options,
                                             runtime::Profile::Stopwatch& stopwatch) {
  options.settings.check();
  if (std::ranges::count(options.devices, Device()) > 0) {
    fail(ErrorCode::invalid_argument, "one of the devices is null; leave it out to get the default");
  }
  check_signal();
  if (source.binary) check_not_cut(source.bytes, read_header(source.bytes).total_bytes);
  return Loader(source, options, stopwatch).run();
}

}  // namespace sprat::format
