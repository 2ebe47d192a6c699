// NumPy arrays in and out of a run. bfloat16, which NumPy lacks, crosses as uint16.
#pragma once

#include <nanobind/nanobind.h>

#include <array>
#include <cstdlib>
#include <list>
#include <memory>
#include <string>
#include <vector>

#include "runtime/output_sink.h"
#include "runtime/signature.h"

namespace sprat::python {

namespace nb = nanobind;

/// Borrows the arrays of a dict for a run, during which NumPy will neither move nor free them. It is made and
/// destroyed with the GIL.
class Inputs {
 public:
  /// Raises TypeError unless all are C-contiguous, aligned, native-endian arrays of a type that sprat has.
  /// The signature, if any, tells bfloat16 from uint16.
  Inputs(const nb::dict& arrays, const runtime::Signature* signature);

  /// Adds those that lie on a device: for each name, its DeviceBytes, the name of its type, and its shape.
  void add_on_device(const nb::dict& values);

  std::span<const runtime::Feed> feeds() const { return feeds_; }

 private:
  struct Loan {
    Loan() = default;
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan() { PyBuffer_Release(&view); }

    Py_buffer view{};
    std::string name;
    std::vector<int64_t> shape;
    /// Stands in for booleans that hold other bytes than 0 and 1.
    std::vector<std::byte> mended;
  };

  static host::ConstArray borrow(nb::handle array, Loan& loan);

  std::vector<Loan> loans_;
  std::list<std::pair<std::string, ir::Ints>> on_device_;
  std::vector<runtime::Feed> feeds_;
};

/// Provides the outputs' memory without the GIL, and afterwards hands it to NumPy uncopied.
class Outputs final : public runtime::OutputSink {
 public:
  /// A method that compiles late may give more than `count`: the items of its sequences.
  explicit Outputs(size_t count, bool on_device = false) : outputs_(count), on_device_(on_device) {}

  /// Has an output written into the caller's own array, which is writable and overlaps nothing.
  void lend(size_t output, const runtime::Feed& array) { outputs_.at(output).lent = &array; }

  std::byte* provide(size_t output, DType dtype, std::span<const int64_t> shape, int64_t bytes) override;

  bool wants_on_device(size_t output) const override { return on_device_ && !lent_for(output); }
  std::shared_ptr<backend::DeviceMemory> provide_on_device(size_t output, DType dtype,
                                                           std::span<const int64_t> shape, int64_t bytes,
                                                           const backend::MemorySpace& space) override;

  /// With None for each that was lent, and a tuple as for Inputs for each on a device. Needs the GIL.
  nb::list take_arrays();

 private:
  struct Free {
    void operator()(void* block) const noexcept { std::free(block); }
  };
  struct Output {
    std::unique_ptr<void, Free> block;
    const runtime::Feed* lent = nullptr;
    std::byte* elements = nullptr;
    std::shared_ptr<backend::DeviceMemory> on_device;
    DType dtype = DType::f32;
    size_t rank = 0;
    std::array<size_t, ir::kMaxRank> shape{};
  };

  const runtime::Feed* lent_for(size_t output) const {
    return output < outputs_.size() ? outputs_[output].lent : nullptr;
  }
  Output& described(size_t output, DType dtype, std::span<const int64_t> shape);

  std::vector<Output> outputs_;
  bool on_device_;
};

}  // namespace sprat::python
