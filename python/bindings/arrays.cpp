#include "arrays.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <bit>

#include "text.h"
#include "vulkan.h"

namespace sprat::python {
namespace {

[[noreturn]] void refuse(const std::string& name) {
  PyErr_SetObject(PyExc_TypeError, shown(cat("input ", in_quotes(name),
                                             ": expected a C-contiguous, aligned, native-endian NumPy ",
                                             "array of booleans, integers or floats"))
                                       .ptr());
  throw nb::python_error();
}

bool is_ndarray(nb::handle object) {
  // Guarded by the GIL. A static's own guard could deadlock, since an import may let go of the GIL.
  static PyObject* type = nullptr;
  if (!type) type = nb::object(nb::module_::import_("numpy").attr("ndarray")).release().ptr();
  return PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject*>(type));
}

// The format is that of Python's `struct` module.
std::optional<DType> dtype_of_buffer(const Py_buffer& view) {
  std::string_view format = view.format;
  if (format.starts_with('=') || format.starts_with(std::endian::native == std::endian::little ? '<' : '>')) {
    format.remove_prefix(1);
  }
  if (format.size() != 1) return std::nullopt;
  const auto by_width = [&](std::array<DType, 4> types) {
    return types.at(std::countr_zero(static_cast<size_t>(view.itemsize)));
  };
  switch (format[0]) {
    case 'f': return DType::f32;
    case 'd': return DType::f64;
    case 'e': return DType::f16;
    case '?': return DType::boolean;
    case 'b':
    case 'h':
    case 'i':
    case 'l':
    case 'q': return by_width({DType::i8, DType::i16, DType::i32, DType::i64});
    case 'B':
    case 'H':
    case 'I':
    case 'L':
    case 'Q': return by_width({DType::u8, DType::u16, DType::u32, DType::u64});
    default: return std::nullopt;
  }
}

bool is_bfloat16(const runtime::Signature& signature, std::string_view input) {
  if (const runtime::TensorSpec* holder = signature.holder_of(input))
    return holder->form.ends_with("bfloat16");
  return signature.inputs()[signature.position_of(input)].dtype == DType::bf16;
}

nb::dlpack::dtype dlpack_dtype(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  Code code = dtype >= DType::u8 ? Code::UInt : Code::Int;
  if (is_float(dtype)) code = dtype == DType::bf16 ? Code::UInt : Code::Float;
  if (dtype == DType::boolean) code = Code::Bool;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * size_of(dtype)), 1};
}

}  // namespace

Inputs::Inputs(const nb::dict& arrays, const runtime::Signature* signature) : loans_(arrays.size()) {
  feeds_.reserve(loans_.size());
  for (const auto& [name, value] : arrays) {
    Loan& loan = loans_.at(feeds_.size());
    loan.name = name_from_python(name);
    host::ConstArray array = borrow(value, loan);
    if (array.dtype == DType::u16 && signature && is_bfloat16(*signature, loan.name))
      array.dtype = DType::bf16;
    feeds_.push_back({loan.name, array});
  }
}

void Inputs::add_on_device(const nb::dict& values) {
  for (const auto& [key, value] : values) {
    const auto& [name, shape] = on_device_.emplace_back(name_from_python(key), nb::cast<ir::Ints>(value[2]));
    feeds_.push_back({name,
                      {dtype_named(name_from_python(value[1])).value(), shape},
                      nb::cast<const DeviceBytes&>(value[0]).memory});
  }
}

// The buffer protocol takes a fraction of the time that DLPack does.
host::ConstArray Inputs::borrow(nb::handle array, Loan& loan) {
  Py_buffer& view = loan.view;
  if (!is_ndarray(array) || PyObject_GetBuffer(array.ptr(), &view, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) != 0) {
    PyErr_Clear();
    refuse(loan.name);
  }
  const std::optional<DType> dtype = dtype_of_buffer(view);
  // NumPy counts an empty array as aligned wherever it points.
  const auto* elements = view.len > 0 ? static_cast<const std::byte*>(view.buf) : nullptr;
  if (!dtype || reinterpret_cast<uintptr_t>(elements) % view.itemsize != 0) refuse(loan.name);
  loan.shape.assign(view.shape, view.shape + view.ndim);

  if (dtype == DType::boolean &&
      std::any_of(elements, elements + view.len, [](std::byte byte) { return byte > std::byte{1}; })) {
    loan.mended.assign(elements, elements + view.len);
    for (std::byte& byte : loan.mended) byte = std::min(byte, std::byte{1});
    elements = loan.mended.data();
  }
  return {*dtype, loan.shape, elements};
}

Outputs::Output& Outputs::described(size_t output, DType dtype, std::span<const int64_t> shape) {
  if (output >= outputs_.size()) outputs_.resize(output + 1);
  Output& made = outputs_[output];
  made.dtype = dtype;
  made.rank = shape.size();
  std::copy(shape.begin(), shape.end(), made.shape.begin());
  return made;
}

std::shared_ptr<backend::DeviceMemory> Outputs::provide_on_device(size_t output, DType dtype,
                                                                  std::span<const int64_t> shape,
                                                                  int64_t bytes,
                                                                  const backend::MemorySpace& space) {
  return described(output, dtype, shape).on_device = space.allocate(bytes);
}

std::byte* Outputs::provide(size_t output, DType dtype, std::span<const int64_t> shape, int64_t bytes) {
  if (const runtime::Feed* lent = lent_for(output)) {
    const host::ConstArray& array = lent->array;
    if (array.dtype != (dtype == DType::bf16 ? DType::u16 : dtype) ||
        !std::ranges::equal(array.shape, shape)) {
      fail(ErrorCode::invalid_argument, "output ", in_quotes(lent->name), " is ", dtype, '[', join(shape),
           "], but `out` gives it ", array.dtype, '[', join(array.shape), "]");
    }
    return const_cast<std::byte*>(array.data);
  }
  // From the heap, which hands the last run's freed outputs out again. Fresh pages would fault every time.
  Memory::check_size(bytes);
  Output& made = described(output, dtype, shape);
  made.block.reset(std::malloc(bytes + kAlignment));
  if (!made.block) throw std::bad_alloc();
  made.elements = static_cast<std::byte*>(made.block.get());
  made.elements += -reinterpret_cast<uintptr_t>(made.elements) % kAlignment;
  return made.elements;
}

nb::list Outputs::take_arrays() {
  nb::list arrays;
  for (Output& output : outputs_) {
    if (output.lent != nullptr) {
      arrays.append(nb::none());
      continue;
    }
    if (output.on_device) {
      const ir::Ints shape(output.shape.begin(), output.shape.begin() + output.rank);
      arrays.append(nb::make_tuple(DeviceBytes{output.on_device}, shown(to_string(output.dtype)), shape));
      continue;
    }
    const nb::capsule owner(output.block.get(), [](void* block) noexcept { std::free(block); });
    [[maybe_unused]] const void* owned = output.block.release();
    nb::ndarray<nb::numpy> array(output.elements, output.rank, output.shape.data(), owner, nullptr,
                                 dlpack_dtype(output.dtype));
    arrays.append(array.cast());
  }
  return arrays;
}

}  // namespace sprat::python
