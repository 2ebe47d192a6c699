// Vulkan devices, values on them, and users' shaders.
#include "c_api/vulkan.h"

#include <cstring>

#include "c_api/device.h"
#include "c_api/handles.h"

struct sprat_batch {
  static constexpr std::string_view kKind = "batch";
  std::shared_ptr<sprat::vulkan::UserRun> run;
};

namespace sprat::c_api {
namespace {

std::shared_ptr<const vulkan::Backend> gpu_of(sprat_device* handle) {
  const auto device = object_of(handle);
  return {device, &vulkan::as_vulkan(*device->backend)};
}

std::shared_ptr<sprat_value> value_for(vulkan::SharedMemory memory) {
  return std::make_shared<sprat_value>(sprat_value{std::move(memory)});
}

int64_t signed_size(size_t bytes) { return static_cast<int64_t>(std::min<size_t>(bytes, INT64_MAX)); }

vulkan::SharedMemory memory_holding(sprat_value* value, const void* host, size_t bytes) {
  vulkan::SharedMemory memory = object_of(value)->memory;
  array_of(static_cast<const std::byte*>(host), bytes, "the host's memory");
  if (signed_size(bytes) > memory->bytes())
    fail(ErrorCode::invalid_argument, "the value has only ", memory->bytes(), " bytes, not ", bytes);
  return memory;
}

class Request {
 public:
  explicit Request(const sprat_dispatch* given)
      : known_(read_struct(required(given, "dispatch"), "dispatch")) {
    for (sprat_value* input : array_of(known_.inputs, known_.input_count, "dispatch.inputs"))
      inputs_.push_back(object_of(input)->memory);
  }

  vulkan::UserDispatch dispatch() const {
    const std::span shader =
        array_of(static_cast<const char*>(known_.shader), known_.shader_bytes, "dispatch.shader");
    return {.shader = {shader.data(), shader.size()},
            .tools = shader_tools(),
            .inputs = inputs_,
            .output_bytes = signed_size(known_.output_bytes),
            .groups = {known_.groups[0], known_.groups[1], known_.groups[2]},
            .push_constants = array_of(static_cast<const std::byte*>(known_.push_constants),
                                       known_.push_constant_bytes, "dispatch.push_constants")};
  }

 private:
  sprat_dispatch known_;
  std::vector<vulkan::SharedMemory> inputs_;
};

vulkan::Options options_named(const char* text) {
  backend::Configuration configuration(text ? text : "vulkan");
  if (configuration.backend() != "vulkan") configuration.refuse("it must begin with \"vulkan\"");
  vulkan::Options options = vulkan::Options::from(configuration);
  configuration.check_all_taken();
  return options;
}

}  // namespace

void write_statistics(const backend::Statistics& ours, sprat_statistics* theirs) {
  static_assert(sizeof(sprat_statistics) == offsetof(sprat_statistics, uploads) + sizeof ours);
  const size_t size = required(theirs, "statistics")->struct_size;
  if (size < offsetof(sprat_statistics, copied_bytes))
    fail(ErrorCode::invalid_argument, "statistics: its struct_size is ", size,
         "; set it to the struct's sizeof");
  std::memcpy(reinterpret_cast<std::byte*>(theirs) + offsetof(sprat_statistics, uploads), &ours,
              std::min(sizeof ours, size - offsetof(sprat_statistics, uploads)));
}

}  // namespace sprat::c_api

using namespace sprat::c_api;

sprat_status sprat_vulkan_adapters_visit(sprat_adapter_visitor visit, void* user) {
  return guarded([&] {
    required(visit, "visit");
    for (const sprat::vulkan::Adapter& found : sprat::vulkan::list_adapters()) {
      const std::string kind(to_string(found.kind));
      const sprat_adapter adapter = {sizeof adapter, found.name.c_str(), kind.c_str(), found.memory_bytes,
                                     found.obstacle.empty() ? nullptr : found.obstacle.c_str()};
      visit(user, &adapter);
    }
  });
}

sprat_status sprat_vulkan_adopt(const sprat_vulkan_handles* handles, const char* configuration,
                                sprat_device** device) {
  return create(device, [&] {
    const sprat_vulkan_handles given = read_struct(required(handles, "handles"), "handles");
    sprat::vulkan::Handles theirs = {given.get_instance_proc_addr,
                                     given.instance,
                                     given.physical_device,
                                     given.device,
                                     given.queue,
                                     given.queue_family};
    if (given.lock_queue) theirs.lock_queue = [given] { given.lock_queue(given.user); };
    if (given.unlock_queue) theirs.unlock_queue = [given] { given.unlock_queue(given.user); };
    return std::make_shared<sprat_device>(
        sprat_device{sprat::vulkan::adopt_backend(theirs, options_named(configuration))});
  });
}

sprat_status sprat_vulkan_retire(sprat_device* device) {
  return guarded([&] { gpu_of(device)->retire(); });
}

sprat_status sprat_value_create(sprat_device* device, const void* data, size_t bytes, sprat_value** value) {
  return create(value, [&] {
    sprat::vulkan::SharedMemory memory = gpu_of(device)->space().allocate(signed_size(bytes));
    if (data) memory->upload(static_cast<const std::byte*>(data), memory->bytes());
    return value_for(std::move(memory));
  });
}

sprat_status sprat_value_wrap(sprat_device* device, uint64_t vk_buffer, int64_t offset, int64_t bytes,
                              sprat_value** value) {
  return create(value, [&] { return value_for(gpu_of(device)->wrap(vk_buffer, offset, bytes)); });
}

sprat_status sprat_value_read(sprat_value* value, void* buffer, size_t bytes) {
  return guarded([&] {
    memory_holding(value, buffer, bytes)->download(static_cast<std::byte*>(buffer), signed_size(bytes));
  });
}

sprat_status sprat_value_write(sprat_value* value, const void* data, size_t bytes) {
  return guarded([&] {
    memory_holding(value, data, bytes)->upload(static_cast<const std::byte*>(data), signed_size(bytes));
  });
}

sprat_status sprat_batch_begin(sprat_device* device, sprat_batch** batch) {
  return create(batch,
                [&] { return std::make_shared<sprat_batch>(sprat_batch{gpu_of(device)->begin_run()}); });
}

sprat_status sprat_batch_enqueue(sprat_batch* batch, const sprat_dispatch* dispatch, sprat_value** output) {
  return create(output,
                [&] { return value_for(object_of(batch)->run->enqueue(Request(dispatch).dispatch())); });
}

sprat_status sprat_batch_keep(sprat_batch* batch, sprat_value* value) {
  return guarded([&] { object_of(batch)->run->keep(object_of(value)->memory); });
}

sprat_status sprat_batch_end(sprat_batch* batch, sprat_statistics* statistics) {
  return guarded([&] {
    const auto object = object_of(batch);
    object->run->end();
    if (statistics) write_statistics(object->run->statistics(), statistics);
  });
}

sprat_status sprat_vulkan_dispatch(sprat_device* device, const sprat_dispatch* dispatch,
                                   sprat_value** output) {
  return create(output, [&] { return value_for(gpu_of(device)->dispatch(Request(dispatch).dispatch())); });
}

sprat_status sprat_vulkan_compute(sprat_device* device, const sprat_dispatch* dispatch,
                                  const sprat_bytes* inputs, size_t input_count, void* output) {
  return guarded([&] {
    const Request request(dispatch);
    if (!request.dispatch().inputs.empty())
      fail(sprat::ErrorCode::invalid_argument, "the dispatch has inputs of its own; give all as bytes");
    std::vector<std::span<const std::byte>> contents;
    for (const sprat_bytes& input : array_of(inputs, input_count, "inputs"))
      contents.push_back(array_of(static_cast<const std::byte*>(input.data), input.bytes, "an input's data"));
    gpu_of(device)->compute(request.dispatch(), contents,
                            static_cast<std::byte*>(required(output, "output")));
  });
}
