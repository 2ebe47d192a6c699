#include "compiler/samples.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include "base/arithmetic.h"
#include "base/log.h"

namespace sprat::compiler {
namespace {

// Several times what sound back ends differ by, and well below what a wrong kernel does: see
// docs/binaries.md.
constexpr double kFloat32Tolerance = 1e-3;
constexpr double kSixteenBitTolerance = 0.1;
constexpr double kQuantizedTolerance = 0.25;
// The first that the model takes. 2 comes first, since along an axis of 1 nothing can be mixed up.
constexpr std::array<int64_t, 6> kOpenSizes = {2, 1, 8, 32, 64, 224};
// Beyond this a number is a mask's, and says nothing of the others' size.
constexpr double kSmallestMask = 1e30;

// Floats are about standard normal, and bytes take any value. Other integers are 0 or 1, which suit masks and
// any table's indices. The library's distributions are not used, as they differ between systems.
ir::Tensor seeded_input(const runtime::TensorSpec& spec, DType dtype, ir::Ints shape) {
  std::seed_seq sequence(spec.name.begin(), spec.name.end());
  std::mt19937 generator(sequence);
  const int64_t count = product(shape);
  Memory memory(checked_multiply(count, size_of(dtype)));
  visit_dtype(dtype, [&]<class T>(std::type_identity<T>) {
    T* elements = reinterpret_cast<T*>(memory.data());
    for (int64_t i = 0; i < count; ++i) {
      const auto bits = static_cast<uint32_t>(generator());
      if constexpr (std::is_integral_v<T>) {
        const bool takes_any = sizeof(T) == 1 && dtype != DType::boolean && spec.form.empty();
        elements[i] = static_cast<T>(takes_any ? bits % 256 : static_cast<uint32_t>(i == 0 || bits % 2 == 1));
      } else {
        const uint32_t sum = bits % 256 + (bits >> 8U) % 256 + (bits >> 16U) % 256 + (bits >> 24U);
        elements[i] = T((static_cast<float>(sum) - 509.5F) / 147.8F);
      }
    }
  });
  return {dtype, std::move(shape), std::move(memory)};
}

// Arrays come as float64 and int64 more often than not. Any other mismatch is the signature's to refuse.
ir::Tensor in_width_of(const runtime::TensorSpec& spec, const ir::Tensor& given) {
  const DType dtype = spec.dtype.value_or(given.dtype());
  const bool are_integers = is_integer(dtype) && is_integer(given.dtype());
  if (dtype == given.dtype() || !(are_integers || (is_float(dtype) && is_float(given.dtype()))))
    return given.aligned();
  Memory memory(checked_multiply(given.size(), size_of(dtype)));
  visit_dtype(dtype, [&]<class T>(std::type_identity<T>) {
    T* elements = reinterpret_cast<T*>(memory.data());
    for (int64_t i = 0, count = given.size(); i < count; ++i) {
      if constexpr (std::is_integral_v<T>) {
        elements[i] = static_cast<T>(given.integer_at(i));
        if (static_cast<double>(elements[i]) == given.number_at(i)) continue;
        fail(ErrorCode::invalid_input, "input ", in_quotes(spec.name), ": ", dtype, " cannot hold ",
             given.number_at(i));
      } else if constexpr (std::is_same_v<T, double>) {
        elements[i] = given.number_at(i);
      } else {
        elements[i] = T(static_cast<float>(given.number_at(i)));
      }
    }
  });
  return {dtype, given.shape(), std::move(memory)};
}

std::vector<ir::Tensor> sample_inputs(const runtime::Signature& signature,
                                      const std::map<std::string, ir::Tensor>& given, int64_t open_size) {
  // A seeded mask should be as long as the tokens that were given.
  std::map<std::string, int64_t> sizes;
  for (const auto& [name, tensor] : given) {
    const size_t position = signature.position_of(name);
    signature.check(position, {signature.inputs()[position].dtype.value_or(tensor.dtype()), tensor.shape()});
    const auto& declared = signature.inputs()[position].shape;
    for (size_t axis = 0; declared && axis < declared->size(); ++axis) {
      if (const auto* size = std::get_if<std::string>(&(*declared)[axis]))
        sizes[*size] = tensor.shape()[axis];
    }
  }
  std::vector<ir::Tensor> inputs;
  for (const runtime::TensorSpec& spec : signature.inputs()) {
    if (const auto found = given.find(spec.name); found != given.end()) {
      inputs.push_back(in_width_of(spec, found->second));
      continue;
    }
    ensure(spec.dtype && spec.shape, "a compiled method leaves a type open");
    ir::Ints shape;
    for (const runtime::DeclaredSize& size : *spec.shape) {
      const auto* name = std::get_if<std::string>(&size);
      shape.push_back(name ? sizes.try_emplace(*name, open_size).first->second : std::get<int64_t>(size));
    }
    inputs.push_back(seeded_input(spec, *spec.dtype, std::move(shape)));
  }
  return inputs;
}

struct Spread {
  int64_t finite = 0;
  double mean = 0;
  double root_mean_square = 0;
};

Spread spread_of(const ir::Tensor& tensor) {
  Spread spread;
  double counted = 0;
  for (int64_t i = 0, count = tensor.size(); i < count; ++i) {
    const double value = tensor.number_at(i);
    spread.finite += std::isfinite(value) ? 1 : 0;
    if (!(std::abs(value) < kSmallestMask)) continue;
    ++counted;
    spread.mean += value;
    spread.root_mean_square += value * value;
  }
  spread.mean /= std::max(counted, 1.0);
  spread.root_mean_square = std::sqrt(spread.root_mean_square / std::max(counted, 1.0));
  return spread;
}

format::Expected expectation(ir::Tensor tensor, double tolerance, bool is_quantized) {
  const auto [finite, mean, size] = spread_of(tensor);
  format::Expected expected = {std::move(tensor)};
  const DType dtype = expected.tensor.dtype();
  if (is_float(dtype)) {
    // A sum that cancels has the error of its terms, so small elements get the allowance of a usual one.
    expected.absolute = static_cast<float>(tolerance * (size > 0 ? size : 1));
    expected.relative = static_cast<float>(tolerance);
  } else if (is_quantized && is_integer(dtype) && size_of(dtype) <= 2) {
    // Steps from a zero point, which lies anywhere.
    const double deviation = std::sqrt(std::max(0.0, size * size - mean * mean));
    expected.absolute = static_cast<float>(1 + 2 * tolerance * deviation);
  } else {
    // Indices and truths have no near miss, but a close call may go either way.
    expected.strays = static_cast<int64_t>(std::min(tolerance, 1.0) * static_cast<double>(finite));
  }
  return expected;
}

double tolerance_for(Coarseness coarseness, const LoadOptions& options) {
  if (options.self_test_tolerance > 0) return options.self_test_tolerance;
  if (coarseness == Coarseness::quantized) return kQuantizedTolerance;
  const auto is_npu = [](const std::string& name) { return name.substr(0, name.find(':')) == "qnn"; };
  const bool is_narrow = coarseness == Coarseness::sixteen_bits ||
                         options.precision != backend::Precision::fp32 ||
                         std::ranges::any_of(options.backends, is_npu);
  return is_narrow ? kSixteenBitTolerance : kFloat32Tolerance;
}

class Sampler {
 public:
  Sampler(const std::vector<MethodSource>& sources, const LoadOptions& options)
      : sources_(sources),
        oracle_(without_samples(sources), {.settings = {.threads = options.settings.threads}}),
        program_(oracle_.program()),
        pool_(oracle_.threads()),
        runner_(*program_, pool_),
        options_(options) {}

  std::vector<format::Sample> run() && {
    for (size_t position = 0; position < sources_.size(); ++position) {
      const runtime::Method& method = program_->spec().methods[position];
      // It goes on from the state of the methods before it, as a decoder does from its encoder's, if it can.
      std::optional<std::string> obstacle = add(position, false);
      if (obstacle && method.has_state()) obstacle = add(position, true);
      if (obstacle) {
        fail(ErrorCode::invalid_input, "the self-test of ", in_quotes(method.name),
             " cannot run: ", *obstacle, "; give it inputs that the model takes");
      }
      // Only a second run reads what the first has written. It is left out if a mask would have to grow.
      if (!method.state_inputs.empty() && !method.state_outputs.empty()) add(position, false);
    }
    return std::move(samples_);
  }

 private:
  // Adds a sample, or else says why the method refuses the first inputs that were tried.
  std::optional<std::string> add(size_t position, bool resets_state) {
    const runtime::Method& method = program_->spec().methods[position];
    std::optional<std::string> obstacle;
    for (const int64_t open_size : kOpenSizes) {
      format::Sample sample = {position, resets_state};
      try {
        sample.inputs = sample_inputs(method.signature, sources_[position].sample, open_size);
        expect(sample, runner_.run(sample));
        samples_.push_back(std::move(sample));
        return std::nullopt;
      } catch (const Error& error) {
        if (obstacle && error.code() == ErrorCode::out_of_memory) break;
        if (error.code() != ErrorCode::invalid_input) throw;
        if (!obstacle) obstacle = error.what();
      }
    }
    return obstacle;
  }

  void expect(format::Sample& sample, std::vector<ir::Tensor> results) const {
    const runtime::Method& method = program_->spec().methods[sample.method];
    Coarseness coarseness = oracle_.method(method.name).report().coarseness;
    // What one method rounds, the state brings to the others.
    for (const runtime::Method& other : program_->spec().methods) {
      if (method.has_state() && other.has_state())
        coarseness = std::max(coarseness, oracle_.method(other.name).report().coarseness);
    }
    for (size_t i = 0; i < results.size(); ++i) {
      if (i < method.signature.outputs().size() && results[i].size() > 0 &&
          spread_of(results[i]).finite == 0) {
        log_message(LogLevel::warning, cat("the self-test proves little of the output ",
                                           in_quotes(method.signature.outputs()[i].name),
                                           ", which has no finite element; give it real inputs"));
      }
      sample.results.push_back(expectation(std::move(results[i]), tolerance_for(coarseness, options_),
                                           coarseness == Coarseness::quantized));
    }
  }

  const std::vector<MethodSource>& sources_;
  Model oracle_;
  std::shared_ptr<const runtime::Program> program_;
  ThreadPool pool_;
  format::SampleRunner runner_;
  const LoadOptions& options_;
  std::vector<format::Sample> samples_;
};

}  // namespace

std::vector<MethodSource> without_samples(std::vector<MethodSource> sources) {
  for (MethodSource& method : sources) method.sample.clear();
  return sources;
}

std::vector<format::Sample> make_samples(const std::vector<MethodSource>& sources,
                                         const LoadOptions& options) {
  return Sampler(sources, options).run();
}

void attach_samples(runtime::ProgramSpec& spec, std::span<const format::Sample> samples, ThreadPool& pool) {
  try {
    format::check_samples(
        runtime::Program(spec), pool, samples,
        "find the cause with `sprat verify`, keep those nodes in fp32, or widen the tolerance");
  } catch (const Error& error) {
    // A binary may be meant for a device that this machine can only compile for.
    if (error.code() != ErrorCode::device_failed) throw;
    log_message(LogLevel::warning, cat("the self-test could not be run on this machine: ", error.what()));
  }
  const std::vector<std::byte> bytes = format::write_samples(samples);
  Memory memory(std::ssize(bytes));
  std::ranges::copy(bytes, memory.data());
  spec.self_test = [stored = own(std::move(memory))] { return stored; };
}

}  // namespace sprat::compiler
