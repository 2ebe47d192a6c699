#include "format/self_test.h"

#include <algorithm>
#include <cmath>

#include "base/signal.h"
#include "format/validate.h"
#include "ir/serialize.h"
#include "runtime/new_tensors.h"
#include "runtime/session.h"

namespace sprat::format {
namespace {

// Outputs come in any order, and the state after them.
class SampleResults final : public runtime::NewTensors {
 public:
  std::byte* provide(size_t output, DType dtype, std::span<const int64_t> shape, int64_t bytes) override {
    std::byte* elements = NewTensors::provide(first + output, dtype, shape, bytes);
    // An element that is never written must not pass on what an earlier run left there.
    std::fill_n(elements, bytes, dtype == DType::boolean ? std::byte{0} : std::byte{0xFF});
    return elements;
  }

  size_t first = 0;
};

std::vector<host::ConstArray> arrays_of(const std::vector<ir::Tensor>& tensors) {
  std::vector<host::ConstArray> arrays(tensors.size());
  for (size_t i = 0; i < arrays.size(); ++i)
    arrays[i] = {tensors[i].dtype(), tensors[i].shape(), tensors[i].bytes().data()};
  return arrays;
}

size_t result_count(const runtime::Method& method) {
  return method.signature.outputs().size() + method.state_outputs.size();
}

// Infinite where only one of the two is a NaN or an infinity.
double distance_at(const ir::Tensor& actual, const ir::Tensor& expected, int64_t index) {
  const double ours = actual.number_at(index);
  const double theirs = expected.number_at(index);
  if (!is_float(expected.dtype())) {
    // A double cannot tell large integers apart.
    return actual.integer_at(index) == expected.integer_at(index) ? 0
                                                                  : std::max(1.0, std::abs(ours - theirs));
  }
  if (ours == theirs || (std::isnan(ours) && std::isnan(theirs))) return 0;
  return std::isfinite(ours) && std::isfinite(theirs) ? std::abs(ours - theirs) : INFINITY;
}

double compare_result(const ir::Tensor& actual, const Expected& expected) {
  const ir::Tensor& wanted = expected.tensor;
  if (actual.dtype() != wanted.dtype() || actual.shape() != wanted.shape())
    fail(ErrorCode::self_test_failed, "it is ", actual.type(), " where ", wanted.type(),
         " is expected, as rounding can also make it where a size comes from the data");
  const auto allowed_at = [&](int64_t index) {
    const double size = std::abs(wanted.number_at(index));
    return expected.absolute + (std::isfinite(size) ? expected.relative * size : 0);
  };
  const int64_t count = wanted.size();
  int64_t wrong = 0;
  int64_t worst = 0;
  double worst_share = 0;
  double worst_distance = 0;
  SignalMeter meter;
  for (int64_t i = 0; i < count; ++i) {
    meter.add();
    const double distance = distance_at(actual, wanted, i);
    if (distance == 0) continue;
    const double share = distance / allowed_at(i);
    if (!(share >= 0 && share <= 1)) ++wrong;
    if (share < worst_share || (share == worst_share && distance <= worst_distance)) continue;
    worst = i;
    worst_share = share;
    worst_distance = distance;
  }
  if (wrong == 0) return worst_share;
  if (wrong <= expected.strays) return static_cast<double>(wrong) / static_cast<double>(expected.strays);
  fail(ErrorCode::self_test_failed, wrong, " of its ", count, " elements are wrong; the worst, at ", worst,
       ", is ", static_cast<float>(actual.number_at(worst)), " where ",
       static_cast<float>(wanted.number_at(worst)), " is expected, so off by ",
       static_cast<float>(worst_distance), " where ", static_cast<float>(allowed_at(worst)), " is allowed");
}

}  // namespace

std::vector<std::byte> write_samples(std::span<const Sample> samples) {
  ir::Writer out;
  out.number(samples.size());
  for (const Sample& sample : samples) {
    out.number(sample.method);
    out.flag(sample.resets_state);
    for (const ir::Tensor& input : sample.inputs) out.tensor(input);
    for (const Expected& result : sample.results) {
      out.tensor(result.tensor);
      out.f32(result.absolute);
      out.f32(result.relative);
      out.number(result.strays);
    }
  }
  return out.take();
}

std::vector<Sample> read_samples(std::span<const std::byte> bytes, std::span<const runtime::Method> methods) {
  std::vector<Sample> samples;
  const auto read = [&] {
    ir::Reader in(bytes);
    for (size_t left = in.count(); left > 0; --left) {
      Sample& sample = samples.emplace_back(Sample{in.index(methods.size(), "method"), in.flag()});
      const runtime::Method& method = methods[sample.method];
      while (sample.inputs.size() < method.signature.inputs().size()) sample.inputs.push_back(in.tensor());
      method.signature.check(arrays_of(sample.inputs));
      while (sample.results.size() < result_count(method))
        sample.results.push_back({in.tensor(), in.f32(), in.f32(), in.size()});
    }
    in.expect_end();
    if (samples.empty()) fail_damaged("its self-test has no sample");
  };
  reporting_damage([&] { blaming_binary(read); });
  return samples;
}

SampleRunner::SampleRunner(const runtime::Program& program, ThreadPool& pool) : pool_(pool) {
  runtime::ProgramSpec spec = program.spec();
  spec.settings.seed = 0;
  program_ = std::make_shared<const runtime::Program>(std::move(spec));
  if (std::ranges::any_of(program_->spec().methods, &runtime::Method::has_state)) state_.emplace(program_);
}

std::vector<ir::Tensor> SampleRunner::run(const Sample& sample) {
  const runtime::Method& method = program_->spec().methods[sample.method];
  runtime::State* state = state_ ? &*state_ : nullptr;
  if (state != nullptr && sample.resets_state) state->reset();
  SampleResults results;
  runtime::Session(program_, pool_, method.name).run(arrays_of(sample.inputs), results, nullptr, {}, state);
  results.first = method.signature.outputs().size();
  for (size_t i = 0; state != nullptr && i < method.state_outputs.size(); ++i, ++results.first)
    state->read(method.state_outputs[i].name, results);
  return std::move(results.tensors);
}

double check_samples(const runtime::Program& program, ThreadPool& pool, std::span<const Sample> samples,
                     std::string_view way_out, std::string_view way_out_of_size) {
  SampleRunner runner(program, pool);
  double worst = 0;
  for (const Sample& sample : samples) {
    const runtime::Method& method = program.spec().methods[sample.method];
    const std::vector<runtime::TensorSpec>& outputs = method.signature.outputs();
    std::string place;
    try {
      const std::vector<ir::Tensor> results = runner.run(sample);
      for (size_t i = 0; i < results.size(); ++i) {
        place = i < outputs.size() ? ", output " + in_quotes(outputs[i].name)
                                   : ", state " + in_quotes(method.state_outputs[i - outputs.size()].name);
        if (results[i].shape() != sample.results[i].tensor.shape() && !way_out_of_size.empty())
          way_out = way_out_of_size;
        worst = std::max(worst, compare_result(results[i], sample.results[i]));
      }
    } catch (const Error& error) {
      // The inputs are known to be good, so a fault in the data is one that a device has put there.
      if (error.code() != ErrorCode::self_test_failed && error.code() != ErrorCode::invalid_input) throw;
      fail(ErrorCode::self_test_failed, "the self-test failed: method ", in_quotes(method.name), place, ": ",
           error.what(), "; ", way_out);
    }
  }
  return worst;
}

double self_test(const runtime::Program& program, ThreadPool& pool) {
  const runtime::ProgramSpec& spec = program.spec();
  if (!spec.self_test)
    fail(ErrorCode::invalid_argument, "the model has no self-test; compile it with one, as by --self-test");
  const std::vector<Sample> samples = read_samples(spec.self_test()->bytes(), spec.methods);
  return check_samples(
      program, pool, samples,
      "do not trust this device: load the binary again with its CPU fallback, if it has one");
}

}  // namespace sprat::format
