#include "c_api/state.h"

#include <algorithm>
#include <utility>

#include "c_api/handles.h"
#include "c_api/program.h"

namespace sprat::c_api {
namespace {

class CallersBuffer final : public runtime::OutputSink {
 public:
  explicit CallersBuffer(sprat_output& tensor) : tensor_(tensor) {}

  std::byte* provide(size_t /*output*/, DType dtype, std::span<const int64_t> shape, int64_t bytes) override {
    tensor_.bytes = bytes;
    tensor_.dtype = dtype_to_c(dtype);
    tensor_.rank = shape.size();
    std::ranges::copy(shape, tensor_.shape);
    if (std::cmp_greater(bytes, tensor_.buffer ? tensor_.capacity : 0)) {
      fail(ErrorCode::invalid_argument, "state ", in_quotes(tensor_.name), " takes ", bytes,
           " bytes; give a buffer that holds them");
    }
    tensor_.data = tensor_.buffer;
    return static_cast<std::byte*>(tensor_.buffer);
  }

 private:
  sprat_output& tensor_;
};

template <class Tensor>
std::string_view name_of_state(Tensor* tensor) {
  if (required(tensor, "tensor")->value != nullptr)
    fail(ErrorCode::invalid_argument, "tensor.value is set, but state is read and written on the host");
  return required(tensor->name, "tensor.name");
}

}  // namespace
}  // namespace sprat::c_api

using namespace sprat::c_api;

sprat_status sprat_state_create(sprat_program* program, sprat_state** state) {
  return create(state, [&] { return std::make_shared<sprat_state>(object_of(program)->program); });
}

sprat_status sprat_state_reset(sprat_state* state) {
  return guarded([&] { object_of(state)->reset(); });
}

sprat_status sprat_state_read(sprat_state* state, sprat_output* tensor) {
  return guarded([&] {
    const std::string_view name = name_of_state(tensor);
    tensor->data = nullptr;
    CallersBuffer sink(*tensor);
    object_of(state)->read(name, sink);
  });
}

sprat_status sprat_state_write(sprat_state* state, const sprat_input* tensor) {
  return guarded([&] {
    const std::string_view name = name_of_state(tensor);
    object_of(state)->write(name, array_from(*tensor, name));
  });
}
