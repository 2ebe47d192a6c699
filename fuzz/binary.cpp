// Any structure with right checksums gives an Error, or a program that runs and saves. An input is a
// structure without its header, and the weights are made up, so no effort goes on them or on padding.
#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/log.h"
#include "base/signal.h"
#include "devices/named_backends.h"
#include "format/header.h"
#include "format/load.h"
#include "format/save.h"
#include "format/self_test.h"
#include "runtime/session.h"
#include "runtime/survey.h"

namespace {

using namespace sprat;

// Anything larger or longer would only slow the search.
constexpr int64_t kMostBytes = 1 << 20;
constexpr std::chrono::milliseconds kLongestCall(200);

// As any type it is valid, and as int64 it is small enough for a count or an index.
Memory filled(int64_t bytes, uint8_t value) {
  if (bytes > kMostBytes) fail(ErrorCode::out_of_memory, "too large to try");
  Memory memory(bytes);
  std::fill_n(memory.data(), bytes, std::byte{0});
  for (int64_t at = 0; at < bytes; at += 8) memory.data()[at] = std::byte{value};
  return memory;
}

// Each block has just the size that was asked for, so that the sanitiser sees a step beyond it.
struct Blocks final : format::WeightProvider, runtime::OutputSink {
  format::ProvidedSection provide(size_t /*index*/, const format::Section& section) override {
    return {.data = blocks.emplace_back(filled(section.size, 1)).data(), .size = section.size};
  }
  void release(size_t /*index*/, const format::Section& /*section*/,
               const format::ProvidedSection& /*provided*/) noexcept override {}
  std::byte* provide(size_t /*output*/, DType /*dtype*/, std::span<const int64_t> shape,
                     int64_t bytes) override {
    ensure(std::ranges::all_of(shape, [](int64_t size) { return size >= 0; }),
           "an output's size is negative");
    return blocks.emplace_back(filled(bytes, 0)).data();
  }

  std::vector<Memory> blocks;
};

void run_with(runtime::Session& session, const runtime::Signature& signature, int64_t open_size,
              uint8_t value) {
  Blocks memory;
  std::vector<ir::Ints> shapes(signature.inputs().size());
  std::vector<host::ConstArray> inputs;
  for (const runtime::TensorSpec& spec : signature.inputs()) {
    ir::Ints& shape = shapes[inputs.size()];
    int64_t bytes = size_of(*spec.dtype);
    for (const runtime::DeclaredSize& size : *spec.shape) {
      const int64_t* fixed = std::get_if<int64_t>(&size);
      shape.push_back(fixed ? *fixed : open_size);
      if (shape.back() > kMostBytes) return;
      bytes *= shape.back();
      if (bytes > kMostBytes) return;
    }
    const uint8_t element = *spec.dtype == DType::boolean ? value % 2 : value;
    inputs.push_back({*spec.dtype, shape, memory.blocks.emplace_back(filled(bytes, element)).data()});
  }
  session.run(inputs, memory);
}

template <class Work>
void attempt(const Work& work) {
  Signal signal;
  signal.set_timeout(kLongestCall);
  const Signal::Claim claim(&signal);
  const SignalScope scope(claim);
  try {
    work();
  } catch (const Error&) {
    // That is one of the two right answers.
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  set_log_sink([](LogLevel, const std::string&) {}, LogLevel::error);
  const std::span body = std::as_bytes(std::span(data, size));
  std::vector<std::byte> structure = format::header_for(body, int64_t{1} << 40);
  structure.insert(structure.end(), body.begin(), body.end());

  std::shared_ptr<const runtime::Program> program;
  attempt([&] {
    program = format::load_provided(structure, std::make_shared<Blocks>(),
                                    {.open_device = devices::backend_named,
                                     .settings = {.memory_limit = kMostBytes, .verify_weights = false}});
  });
  if (!program) return 0;

  ThreadPool pool(1);
  for (const runtime::Method& method : program->spec().methods) {
    attempt([&] { runtime::survey(*program, method, {}, pool.threads()); });
    runtime::Session session(program, pool, method.name);
    for (const auto& trial : {std::pair<int64_t, uint8_t>{2, 1}, {1, 2}, {0, 0}}) {
      attempt([&] { run_with(session, method.signature, trial.first, trial.second); });
    }
  }
  attempt([&] { format::self_test(*program, pool); });
  Memory again;
  attempt([&] { format::save(*program, [&](int64_t bytes) { return (again = filled(bytes, 0)).data(); }); });
  return 0;
}
