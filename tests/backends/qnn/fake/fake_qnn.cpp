#include "fake_qnn.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <list>
#include <memory>
#include <span>
#include <thread>

namespace sprat::testing {

FakeQnn& fake_qnn() {
  static FakeQnn state;
  return state;
}

namespace {

namespace abi = qnn::abi;
using abi::Handle;
using abi::Settings;
using abi::Status;

constexpr size_t kBinaryBytes = 8192;

struct FakeGraph {
  std::string name;
  std::list<std::string> names;
  std::list<std::vector<uint32_t>> sizes;
  /// Last added first, so that a caller who binds by position is found out.
  std::vector<abi::Tensor> inputs;
  std::vector<abi::Tensor> outputs;
};

struct Compiled {
  std::string build_id;
  uint32_t soc_model = 0;
  std::list<FakeGraph> graphs;
};

// A binary holds only its position here.
std::vector<std::unique_ptr<Compiled>> binaries;
abi::LogCallback log_callback = nullptr;

struct Object {
  std::string kind;
  size_t binary = 0;
  std::atomic<bool> raised = false;
  abi::WeightCallbacks callbacks;
  std::vector<abi::WeightReply> borrowed;
  abi::Contents contents = {};
  std::vector<abi::GraphEntry> entries;
};

Object& object(Handle handle) { return *static_cast<Object*>(handle); }

void say(uint32_t level, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  if (log_callback) log_callback(format, level, 0, arguments);
  va_end(arguments);
}

Status enter(const char* call) {
  FakeQnn& state = fake_qnn();
  state.calls.emplace_back(call);
  if (state.positions++ != state.failing_position && state.failing_call != call) return 0;
  say(abi::kLogErrors, "QnnDsp <E> %s was told to fail\n", call);
  return state.failure;
}

Status create(const std::string& kind, Handle* handle) {
  if (const Status status = enter(("create_" + kind).c_str())) return status;
  fake_qnn().live.push_back(kind);
  *handle = new Object{kind};
  return 0;
}

void forget(const std::string& kind) {
  std::vector<std::string>& live = fake_qnn().live;
  fake_qnn().calls.push_back("free_" + kind);
  const auto found = std::ranges::find(live, kind);
  if (found == live.end()) std::abort();
  live.erase(found);
}

void give_back(const Object& context) {
  for (const abi::WeightReply& reply : context.borrowed) {
    context.callbacks.release({reply.buffer, reply.bytes}, context.callbacks.user);
  }
}

Status destroy(Handle handle) {
  give_back(object(handle));
  forget(object(handle).kind);
  delete &object(handle);
  return 0;
}

const void* address_in(const abi::Setting& setting) {
  const void* address = nullptr;
  std::memcpy(static_cast<void*>(&address), &setting.value, sizeof address);
  return address;
}

// As "context 1", or for one of the HTP's own, "htp context 1".
void record(const std::string& owner, Settings settings) {
  for (; settings && *settings; ++settings) {
    const bool is_htp = (*settings)->key == abi::kHtpSetting;
    const abi::Setting& setting =
        is_htp ? *static_cast<const abi::Setting*>(address_in(**settings)) : **settings;
    fake_qnn().settings[(is_htp ? "htp " : "") + owner + ' ' + std::to_string(setting.key)] = setting.value;
  }
}

Status work(const char* call, Handle signal) {
  if (const Status status = enter(call)) return status;
  if (!fake_qnn().hangs) return 0;
  // It ends by itself too, so that a lost signal fails a test rather than hanging it.
  for (int waited = 0; waited < 10'000; ++waited) {
    if (signal && object(signal).raised) {
      fake_qnn().calls.emplace_back("ended_by_signal");
      return abi::kSystemFault;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return 0;
}

size_t position_in(const void* binary) {
  size_t position = 0;
  std::memcpy(&position, binary, sizeof position);
  return position;
}

Status open_context(Settings settings, size_t binary, Handle* context) {
  record("context", settings);
  if (const Status status = create("context", context)) return status;
  object(*context).binary = binary;
  return 0;
}

Status load_with_callbacks(Handle, Handle, Settings settings, const abi::WeightCallbacks* callbacks,
                           const void* binary, uint64_t, Handle* context, Handle, Handle) {
  if (const Status status = enter("load_context_with_callbacks")) return status;
  Handle made = nullptr;
  if (const Status status = open_context(settings, position_in(binary), &made)) return status;
  object(made).callbacks = *callbacks;
  for (const abi::WeightRequest& request : fake_qnn().requests) {
    abi::WeightReply reply = {};
    if (const Status status = callbacks->provide(request, &reply, callbacks->user)) {
      destroy(made);
      return status;
    }
    object(made).borrowed.push_back(reply);
  }
  fake_qnn().replies = object(made).borrowed;
  *context = made;
  return 0;
}

Status add_tensor(Handle handle, abi::Tensor* tensor) {
  if (const Status status = enter("add_tensor")) return status;
  FakeGraph& graph = *static_cast<FakeGraph*>(handle);
  if (tensor->use != abi::kInput && tensor->use != abi::kOutput) return 0;
  std::vector<abi::Tensor>& ports = tensor->use == abi::kInput ? graph.inputs : graph.outputs;
  tensor->id = static_cast<uint32_t>(ports.size() + 1);
  abi::Tensor& port = *ports.insert(ports.begin(), *tensor);
  port.name = graph.names.emplace_back(tensor->name).c_str();
  port.sizes = graph.sizes.emplace_back(tensor->sizes, tensor->sizes + tensor->rank).data();
  return 0;
}

Status execute(Handle, const abi::Tensor* inputs, uint32_t input_count, abi::Tensor* outputs,
               uint32_t output_count, Handle, Handle signal) {
  for (const abi::Tensor& output : std::span(outputs, output_count)) {
    for (const abi::Tensor& input : std::span(inputs, input_count)) {
      if (input.id == output.id) std::memcpy(const_cast<void*>(output.data), input.data, output.bytes);
    }
  }
  return work("execute", signal);
}

Status read_contents(Handle handle, const void* binary, uint64_t, const abi::Contents** contents, uint64_t*) {
  if (const Status status = enter("read_contents")) return status;
  Object& reader = object(handle);
  const Compiled& compiled = *binaries.at(position_in(binary));
  for (const FakeGraph& graph : compiled.graphs) {
    reader.entries.push_back({3, graph.name.c_str(), static_cast<uint32_t>(graph.inputs.size()),
                              graph.inputs.data(), static_cast<uint32_t>(graph.outputs.size()),
                              graph.outputs.data()});
  }
  reader.contents = {.version = abi::Contents::kVersion,
                     .backend = abi::kHtpBackend,
                     .build_id = compiled.build_id.c_str(),
                     .graph_count = static_cast<uint32_t>(reader.entries.size()),
                     .graphs = reader.entries.data(),
                     .soc_model = compiled.soc_model};
  *contents = &reader.contents;
  return 0;
}

constexpr abi::ClockCalls kClockCalls = {.kind = abi::ClockCalls::kKind,
                                         .create_voter = [](uint32_t, uint32_t, uint32_t* voter) -> Status {
                                           if (const Status status = enter("create_voter")) return status;
                                           fake_qnn().live.emplace_back("voter");
                                           *voter = 7;
                                           return 0;
                                         },
                                         .free_voter = [](uint32_t) -> Status {
                                           forget("voter");
                                           return 0;
                                         },
                                         .vote =
                                             [](uint32_t, const abi::ClockVote* const* votes) {
                                               fake_qnn().settings["voter"] = votes[0]->voter;
                                               fake_qnn().settings["voltage"] = votes[0]->core.target;
                                               return enter("vote");
                                             }};

void add_device_calls(abi::Calls& calls) {
  calls.build_id = [](const char** id) {
    *id = fake_qnn().build_id.c_str();
    return enter("build_id");
  };
  calls.create_log = [](abi::LogCallback callback, uint32_t, Handle* log) {
    log_callback = callback;
    say(abi::kLogWarnings, "QnnDsp <W> this is no %s\n", "NPU");
    return create("log", log);
  };
  calls.create_backend = [](Handle, Settings, Handle* backend) { return create("backend", backend); };
  calls.create_device = [](Handle, Settings settings, Handle* device) {
    fake_qnn().settings["soc"] = static_cast<const abi::Setting*>(address_in(*settings[0]))->value;
    return create("device", device);
  };
  calls.clock_calls = [](const abi::ClockCalls** clocks) {
    *clocks = &kClockCalls;
    return enter("clock_calls");
  };
  calls.create_signal = [](Handle, Settings, Handle* signal) -> Status {
    return fake_qnn().has_signals ? create("signal", signal) : Status{abi::kNotSupported};
  };
  calls.raise_signal = [](Handle signal) -> Status {
    object(signal).raised = true;
    return 0;
  };
  calls.create_profile = [](Handle, uint32_t, Handle* profile) { return create("profile", profile); };
  calls.list_events = [](Handle, const uint64_t** ids, uint32_t* count) {
    static constexpr uint64_t kKinds[] = {3001, abi::Event::kWholeRun};
    *ids = kKinds;
    *count = 2;
    return enter("list_events");
  };
  calls.read_event = [](uint64_t id, abi::Event* event) {
    *event = {static_cast<uint32_t>(id), abi::Event::kMicroseconds, id * 10, "an event"};
    return enter("read_event");
  };
  calls.free_log = calls.free_backend = calls.free_device = calls.free_signal = calls.free_profile = destroy;
}

void add_context_calls(abi::Calls& calls) {
  calls.validate = [](Handle, abi::Op) { return enter("validate"); };
  calls.create_context = [](Handle, Handle, Settings settings, Handle* context) {
    const auto soc_model = static_cast<uint32_t>(fake_qnn().settings["soc"]);
    binaries.push_back(std::make_unique<Compiled>(Compiled{fake_qnn().build_id, soc_model}));
    return open_context(settings, binaries.size() - 1, context);
  };
  calls.create_graph = [](Handle context, const char* name, Settings settings, Handle* graph) {
    record("graph", settings);
    *graph = &binaries[object(context).binary]->graphs.emplace_back(FakeGraph{name});
    return enter("create_graph");
  };
  calls.add_tensor = add_tensor;
  calls.add_op = [](Handle, abi::Op) { return enter("add_op"); };
  calls.finalize = [](Handle, Handle, Handle signal) { return work("finalize", signal); };
  calls.binary_size = [](Handle, uint64_t* bytes) {
    *bytes = 2 * kBinaryBytes;
    return enter("binary_size");
  };
  calls.write_binary = [](Handle context, void* to, uint64_t, uint64_t* written) {
    for (size_t i = 0; i < kBinaryBytes; ++i) static_cast<uint8_t*>(to)[i] = static_cast<uint8_t>(i % 251);
    std::memcpy(to, &object(context).binary, sizeof(size_t));
    *written = kBinaryBytes;
    return enter("write_binary");
  };
  calls.load_context = [](Handle, Handle, Settings settings, const void* binary, uint64_t, Handle* context,
                          Handle) {
    const Status status = enter("load_context");
    return status != 0 ? status : open_context(settings, position_in(binary), context);
  };
  calls.load_context_with_callbacks = fake_qnn().has_callbacks ? load_with_callbacks : nullptr;
  calls.find_graph = [](Handle context, const char*, Handle* graph) {
    *graph = context;
    return enter("find_graph");
  };
  calls.execute = execute;
  calls.free_context = [](Handle context, Handle) { return destroy(context); };
}

template <class Table>
Status offer(const Table& table, const Table* const** providers, uint32_t* count) {
  static const Table* offered = &table;
  *providers = &offered;
  *count = 1;
  return enter("list_providers");
}

}  // namespace

void forget_fake_binaries() { binaries.clear(); }

#pragma GCC visibility push(default)
extern "C" {

Status QnnInterface_getProviders(void* providers, uint32_t* count) {
  static abi::Provider provider;
  provider = {.backend = fake_qnn().backend, .name = "fake", .version = fake_qnn().version};
  add_device_calls(provider.calls);
  add_context_calls(provider.calls);
  return offer(provider, static_cast<const abi::Provider* const**>(providers), count);
}

Status QnnSystemInterface_getProviders(void* providers, uint32_t* count) {
  static abi::SystemProvider provider;
  provider = {.name = "fake",
              .version = fake_qnn().system_version,
              .calls = {.create_reader = [](Handle* reader) { return create("reader", reader); },
                        .read_contents = read_contents,
                        .free_reader = destroy}};
  return offer(provider, static_cast<const abi::SystemProvider* const**>(providers), count);
}

void* rpcmem_alloc(int, uint32_t, int bytes) {
  if (enter("rpcmem_alloc") != 0) return nullptr;
  fake_qnn().live.emplace_back("dma");
  return std::malloc(bytes);
}

int rpcmem_to_fd(void*) { return enter("rpcmem_to_fd") == 0 ? 42 : -1; }

void rpcmem_free(void* data) {
  forget("dma");
  std::free(data);
}
}
#pragma GCC visibility pop

}  // namespace sprat::testing
