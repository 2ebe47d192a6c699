#include "c_api/exchange.h"

#include <algorithm>
#include <utility>

#include "c_api/handles.h"
#include "c_api/vulkan.h"

namespace sprat::c_api {

Exchange::Exchange(const runtime::Signature& signature)
    : signature_(signature), destinations_(signature.outputs().size()) {
  for (size_t i = 0; i < destinations_.size(); ++i) output_positions_.emplace(signature.outputs()[i].name, i);
}

void Exchange::accept(std::span<const sprat_input> inputs, std::span<sprat_output> outputs) {
  accept_inputs(inputs);
  accept_outputs(outputs);
  refuse_overlaps();
  refuse_shared_values();
}

void Exchange::accept_inputs(std::span<const sprat_input> inputs) {
  const std::vector<runtime::TensorSpec>& specs = signature_.inputs();
  given_inputs_.assign(inputs.begin(), inputs.end());
  feeds_.clear();
  for (const sprat_input& input : given_inputs_) {
    if (input.name == nullptr && feeds_.size() >= specs.size()) {
      fail(ErrorCode::invalid_input, "input_count is ", inputs.size(), ", but the method takes ",
           specs.size());
    }
    const std::string_view name = input.name ? input.name : std::string_view(specs[feeds_.size()].name);
    feeds_.push_back({name, array_from(input, name), input.value ? object_of(input.value)->memory : nullptr});
  }
  signature_.arrange(feeds_, arrays_);
  signature_.arrange_on_device(feeds_, inputs_on_device_);
}

void Exchange::accept_outputs(std::span<sprat_output> outputs) {
  if (outputs.size() != destinations_.size()) {
    fail(ErrorCode::invalid_argument, "output_count is ", outputs.size(), ", but the method gives ",
         destinations_.size(), "; pass them all, with a null buffer for any that you do not want");
  }
  for (Destination& destination : destinations_) destination.given = nullptr;
  for (size_t i = 0; i < outputs.size(); ++i) {
    sprat_output& output = outputs[i];
    const bool is_in_place = output.name == nullptr || signature_.outputs()[i].name == output.name;
    const size_t position = is_in_place ? i : output_named(output.name);
    const runtime::TensorSpec& spec = signature_.outputs()[position];
    const auto refuse = [&](const auto&... cause) {
      fail(ErrorCode::invalid_argument, "output ", in_quotes(spec.name), cause...);
    };
    if (std::exchange(destinations_[position].given, &output) != nullptr) refuse(" is given twice");
    if (output.value != nullptr && output.buffer != nullptr)
      refuse(" has both a buffer and a value; give one");
    destinations_[position].on_device = output.value ? object_of(output.value)->memory : nullptr;
    if (output.buffer == nullptr && output.capacity > 0) {
      refuse(": its buffer is null, but its capacity is ", output.capacity, "; give both or neither");
    }
    if (const int64_t width = size_of(*spec.dtype); reinterpret_cast<uintptr_t>(output.buffer) % width != 0) {
      refuse(": its buffer's address is not a multiple of ", width, "; give aligned memory");
    }
  }
}

size_t Exchange::output_named(std::string_view name) const {
  if (const auto found = output_positions_.find(name); found != output_positions_.end()) return found->second;
  std::vector<std::string> names;
  for (const runtime::TensorSpec& spec : signature_.outputs()) names.push_back(in_quotes(spec.name));
  fail(ErrorCode::invalid_argument, "there is no output ", in_quotes(name), "; the method gives ",
       join(names, ", "));
}

void Exchange::refuse_overlaps() {
  extents_.clear();
  const auto add = [&](const void* data, size_t bytes, Extent extent) {
    extent.begin = reinterpret_cast<uintptr_t>(data);
    extent.end = extent.begin + std::min<uintptr_t>(bytes, UINTPTR_MAX - extent.begin);
    if (data != nullptr && bytes > 0) extents_.push_back(extent);
  };
  for (size_t i = 0; i < feeds_.size(); ++i)
    add(given_inputs_[i].data, given_inputs_[i].bytes, {.position = i});
  for (size_t i = 0; i < destinations_.size(); ++i) {
    const auto& [given, own, on_device] = destinations_[i];
    if (given->buffer != nullptr) {
      add(given->buffer, given->capacity, {.is_output = true, .position = i});
    } else {
      add(own.data(), own.size(), {.is_output = true, .is_own = true, .position = i});
    }
  }
  std::ranges::sort(extents_, {}, &Extent::begin);

  // Inputs may overlap each other. Of those passed so far, these reach furthest.
  Extent any;
  Extent output;
  for (const Extent& extent : extents_) {
    if (const Extent& other = extent.is_output ? any : output; extent.begin < other.end) {
      fail(ErrorCode::invalid_argument, name_of(other), " overlaps ", name_of(extent),
           "; give each output a buffer of its own");
    }
    if (extent.end > any.end) any = extent;
    if (extent.is_output) output = extent;
  }
}

void Exchange::refuse_shared_values() const {
  for (size_t i = 0; i < destinations_.size(); ++i) {
    const backend::DeviceMemory* memory = destinations_[i].on_device.get();
    if (memory == nullptr) continue;
    const auto overlaps = [&](const auto& other) { return other && memory->overlaps(*other); };
    if (std::ranges::any_of(inputs_on_device_, overlaps) ||
        std::ranges::any_of(std::span(destinations_).first(i), overlaps, &Destination::on_device)) {
      fail(ErrorCode::invalid_argument, "output ", in_quotes(signature_.outputs()[i].name),
           ": its value overlaps an input or another output; give each output one of its own");
    }
  }
}

std::string Exchange::name_of(const Extent& extent) const {
  if (!extent.is_output) return cat("input ", in_quotes(feeds_[extent.position].name));
  return cat(extent.is_own ? "the session's memory for " : "", "output ",
             in_quotes(signature_.outputs()[extent.position].name));
}

void Exchange::clear_results() {
  for (const Destination& destination : destinations_) {
    sprat_output& given = *destination.given;
    given = {.name = given.name, .buffer = given.buffer, .capacity = given.capacity, .value = given.value};
  }
}

void Exchange::describe(size_t output, DType dtype, std::span<const int64_t> shape, int64_t bytes) {
  sprat_output* given = destinations_[output].given;
  given->bytes = bytes;
  given->dtype = dtype_to_c(dtype);
  given->rank = shape.size();
  std::ranges::copy(shape, given->shape);
}

std::shared_ptr<backend::DeviceMemory> Exchange::provide_on_device(size_t output, DType dtype,
                                                                   std::span<const int64_t> shape,
                                                                   int64_t bytes,
                                                                   const backend::MemorySpace& /*space*/) {
  describe(output, dtype, shape, bytes);
  return destinations_[output].on_device;
}

std::byte* Exchange::provide(size_t output, DType dtype, std::span<const int64_t> shape, int64_t bytes) {
  describe(output, dtype, shape, bytes);
  auto& [given, own, on_device] = destinations_[output];
  if (given->buffer != nullptr) {
    if (std::cmp_less_equal(bytes, given->capacity)) return static_cast<std::byte*>(given->buffer);
    fail(ErrorCode::invalid_argument, "output ", in_quotes(signature_.outputs()[output].name),
         ": its buffer holds ", given->capacity, " bytes, but ", dtype, "[", join(shape), "] takes ", bytes,
         "; give a larger one, or a null one to use the session's memory");
  }
  // Even an empty output gets an address, since a null one means failure.
  if (const int64_t needed = std::max<int64_t>(bytes, 1); own.size() < needed) {
    own = Memory();
    own = Memory(needed);
  }
  return own.data();
}

void Exchange::publish_results() {
  for (const auto& [given, own, on_device] : destinations_)
    given->data = given->buffer || on_device ? given->buffer : own.data();
}

void Exchange::end_run() noexcept {
  feeds_.clear();
  inputs_on_device_.clear();
  for (Destination& destination : destinations_) destination.on_device.reset();
}

void Exchange::trim() {
  for (Destination& destination : destinations_) destination.own = Memory();
}

}  // namespace sprat::c_api
