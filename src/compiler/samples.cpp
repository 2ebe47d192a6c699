#include "compiler/samples.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include "base/arithmetic.h"
#include "base/log.h"
#include "compiler/fallback.h"
#include "compiler/tolerance.h"
#include "devices/named_backends.h"

namespace sprat::compiler {
namespace {

// The first that the model takes. 2 comes first, since along an axis of 1 nothing can be mixed up.
constexpr std::array<int64_t, 6> kOpenSizes = {2, 1, 8, 32, 64, 224};

// Roots and logarithms make NaNs of negative numbers, and a device need not keep those.
enum class Floats : uint8_t { standard_normal, between_zero_and_one };

// Bytes take any value. Other integers are 0 or 1, which suit masks and
// any table's indices. The library's distributions are not used, as they differ between systems.
ir::Tensor seeded_input(const runtime::TensorSpec& spec, DType dtype, ir::Ints shape, Floats floats) {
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
      } else if (floats == Floats::between_zero_and_one) {
        elements[i] = T(static_cast<float>(bits % 3584 + 256) / 4096);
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
                                      const std::map<std::string, ir::Tensor>& given, int64_t open_size,
                                      Floats floats) {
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
    inputs.push_back(seeded_input(spec, *spec.dtype, std::move(shape), floats));
  }
  return inputs;
}

int64_t count_nans(std::span<const format::Sample> samples) {
  int64_t nans = 0;
  for (const format::Sample& sample : samples) {
    for (const format::Expected& result : sample.results) {
      for (int64_t i = 0, count = result.tensor.size(); i < count; ++i)
        nans += std::isnan(result.tensor.number_at(i)) ? 1 : 0;
    }
  }
  return nans;
}

// Why a wrong device could well give the same; or empty.
std::string_view dullness_of(const ir::Tensor& tensor) {
  const int64_t count = tensor.size();
  if (count == 0) return "is empty";
  bool has_finite = false;
  bool varies = count == 1;
  for (int64_t i = 0; i < count && !(has_finite && varies); ++i) {
    has_finite = has_finite || std::isfinite(tensor.number_at(i));
    varies = varies || tensor.number_at(i) != tensor.number_at(0);
  }
  if (!has_finite) return "has no finite element";
  return varies ? "" : "has the same value throughout";
}

Coarseness coarseness_of_devices(const LoadOptions& options) {
  const bool is_narrow =
      options.precision != backend::Precision::fp32 ||
      any_holds_halves(devices::backends_named(options.backends, options.devices), options.precision);
  return is_narrow ? Coarseness::sixteen_bits : Coarseness::float32;
}

struct Sampled {
  std::vector<format::Sample> samples;
  std::vector<std::string> warnings;
};

class Sampler {
 public:
  Sampler(const std::vector<MethodSource>& sources, const LoadOptions& options, const Model& oracle,
          Floats floats)
      : sources_(sources),
        oracle_(oracle),
        program_(oracle_.program()),
        pool_(oracle_.threads()),
        runner_(*program_, pool_),
        echo_runner_(*program_, pool_),
        options_(options),
        devices_coarseness_(coarseness_of_devices(options)),
        floats_(floats) {}

  Sampled run() && {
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
    return std::move(sampled_);
  }

 private:
  // Adds a sample, or else says why the method refuses the first inputs that were tried.
  std::optional<std::string> add(size_t position, bool resets_state) {
    const runtime::Method& method = program_->spec().methods[position];
    std::optional<std::string> obstacle;
    for (const int64_t open_size : kOpenSizes) {
      format::Sample sample = {position, resets_state};
      try {
        sample.inputs = sample_inputs(method.signature, sources_[position].sample, open_size, floats_);
        expect(sample, runner_.run(sample));
        sampled_.samples.push_back(std::move(sample));
        return std::nullopt;
      } catch (const Error& error) {
        if (obstacle && error.code() == ErrorCode::out_of_memory) break;
        if (error.code() != ErrorCode::invalid_input) throw;
        if (!obstacle) obstacle = error.what();
      }
    }
    return obstacle;
  }

  Coarseness coarseness_on_device(const runtime::Method& method) const {
    Coarseness coarseness = devices_coarseness_;
    // What one method rounds, the state brings to the others.
    for (const runtime::Method& other : program_->spec().methods) {
      if (&other == &method || (method.has_state() && other.has_state()))
        coarseness = std::max(coarseness, coarseness_of(oracle_.method(other.name).report().arithmetic));
    }
    return coarseness;
  }

  // The results of jittered inputs, or none if the model refuses those.
  std::vector<ir::Tensor> echoes_of(format::Sample sample, Coarseness coarseness) {
    for (ir::Tensor& input : sample.inputs) input = jittered(input, coarseness);
    try {
      return echo_runner_.run(sample);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::invalid_input) throw;
      return {};
    }
  }

  void note_weakness(const std::string& output, const ir::Tensor& result, const ir::Tensor* echo) {
    std::string warning;
    if (const std::string_view dullness = dullness_of(result); !dullness.empty()) {
      warning = cat("the self-test proves little of the output ", in_quotes(output), ", which ", dullness,
                    "; give it real inputs");
    } else if (echo != nullptr && echo->shape() != result.shape()) {
      warning = cat("a sound device may fail the self-test, since rounding changes the size of the output ",
                    in_quotes(output), "; give it inputs with no close call");
    }
    if (!warning.empty() && std::ranges::count(sampled_.warnings, warning) == 0)
      sampled_.warnings.push_back(std::move(warning));
  }

  void expect(format::Sample& sample, std::vector<ir::Tensor> results) {
    const runtime::Method& method = program_->spec().methods[sample.method];
    const std::vector<runtime::TensorSpec>& outputs = method.signature.outputs();
    const Coarseness coarseness = coarseness_on_device(method);
    const bool is_given = options_.self_test_tolerance > 0;
    const double tolerance = is_given ? options_.self_test_tolerance : usual_tolerance(coarseness);
    const std::vector<ir::Tensor> echoes = is_given || coarseness == Coarseness::float32
                                               ? std::vector<ir::Tensor>()
                                               : echoes_of(sample, coarseness);
    for (size_t i = 0; i < results.size(); ++i) {
      const ir::Tensor* echo = echoes.empty() ? nullptr : &echoes[i];
      if (i < outputs.size()) note_weakness(outputs[i].name, results[i], echo);
      sample.results.push_back(expectation(std::move(results[i]), echo, tolerance, coarseness));
    }
  }

  const std::vector<MethodSource>& sources_;
  const Model& oracle_;
  std::shared_ptr<const runtime::Program> program_;
  ThreadPool pool_;
  format::SampleRunner runner_;
  /// Apart, for its own state.
  format::SampleRunner echo_runner_;
  const LoadOptions& options_;
  Coarseness devices_coarseness_;
  Floats floats_;
  Sampled sampled_;
};

void check_here(const runtime::ProgramSpec& spec, std::span<const format::Sample> samples, ThreadPool& pool) {
  const std::string_view way_out =
      count_nans(samples) > 0
          ? "its inputs make NaNs, which a device need not keep: give it real ones, as by -i"
          : "find the cause with `sprat verify`, keep those nodes in fp32, or widen the tolerance";
  format::check_samples(runtime::Program(spec), pool, samples, way_out,
                        "no tolerance covers a size: give inputs with no close call, as by -i, or keep the "
                        "nodes that lead to it on the CPU in fp32");
}

}  // namespace

std::vector<MethodSource> without_samples(std::vector<MethodSource> sources) {
  for (MethodSource& method : sources) method.sample.clear();
  return sources;
}

std::vector<format::Sample> make_samples(const std::vector<MethodSource>& sources,
                                         const LoadOptions& options) {
  const Model oracle(without_samples(sources), {.settings = {.threads = options.settings.threads}});
  Sampled best = Sampler(sources, options, oracle, Floats::standard_normal).run();
  if (const int64_t nans = count_nans(best.samples); nans > 0) {
    try {
      Sampled positive = Sampler(sources, options, oracle, Floats::between_zero_and_one).run();
      if (count_nans(positive.samples) < nans) best = std::move(positive);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::invalid_input) throw;
    }
  }
  for (const std::string& warning : best.warnings) log_message(LogLevel::warning, warning);
  return std::move(best.samples);
}

void attach_samples(runtime::ProgramSpec& spec, std::span<const format::Sample> samples, ThreadPool& pool) {
  try {
    check_here(spec, samples, pool);
  } catch (const Error& error) {
    // A binary may be meant for a device that this machine can only compile for.
    if (error.code() != ErrorCode::device_failed) throw;
    log_message(LogLevel::warning, cat("the self-test could not be run on this machine: ", error.what()));
  }
  try {
    if (const auto spare = on_fallback(spec)) check_here(*spare, samples, pool);
  } catch (const Error& error) {
    throw error.within("on the CPU fallback");
  }
  const std::vector<std::byte> bytes = format::write_samples(samples);
  Memory memory(std::ssize(bytes));
  std::ranges::copy(bytes, memory.data());
  spec.self_test = [stored = own(std::move(memory))] { return stored; };
}

}  // namespace sprat::compiler
