#include "format/fixture.h"

#include <cstring>

#include "base/checksum.h"
#include "base/log.h"
#include "devices/named_backends.h"
#include "ir/text.h"
#include "runtime/session.h"

namespace sprat::testing {

ProgramPtr built(const Build& build) {
  const auto backends = devices::backends_named(build.backends);
  const compiler::CompileOptions options = {
      .optimize = build.optimize, .fallback = build.fallback ? devices::backend_named("cpu") : nullptr};
  compiler::ProgramBuilder builder(backends, options);
  for (size_t i = 0; i < build.graphs.size(); ++i) {
    ir::Model model = {.graph = ir::parse(build.graphs[i])};
    for (const ir::Value* input : model.graph.inputs()) model.inputs.push_back({input->name});
    for (const ir::Value* output : model.graph.outputs()) model.outputs.push_back({output->name});
    builder.add_method(i == 0 ? "main" : cat("m", i), std::move(model));
  }
  ThreadPool pool(1);
  return std::move(builder).finish(pool, build.settings, {{"made by", "a test"}});
}

std::string golden_text(std::string_view name) {
  return std::string(characters(contents_of(cat(SPRAT_ROOT "/tests/format/golden/", name))));
}

Build flow_build() {
  return {.graphs = {golden_text("flow.txt")}, .backends = {kNpu, "cpu"}, .fallback = true};
}

Values flow_inputs(int64_t rows, int64_t count, bool twice) {
  return {random_tensor(DType::f32, {rows, 8}, 1), ir::Tensor::of<int64_t>({}, {count}),
          ir::Tensor::scalar(DType::boolean, twice ? 1 : 0)};
}

Binary saved(const runtime::Program& program) {
  Binary binary;
  format::save(program, [&](int64_t bytes) {
    binary.assign(bytes, std::byte{0xAA});
    return binary.data();
  });
  return binary;
}

std::string_view characters(const Binary& binary) {
  return {reinterpret_cast<const char*>(binary.data()), binary.size()};
}

Binary contents_of(const std::string& path) {
  const std::shared_ptr<const Storage> file = map_file(path);
  return {file->bytes().begin(), file->bytes().end()};
}

// From the table in docs/format.md.
void repair_checksums(Binary& binary) {
  uint64_t length = 0;
  std::memcpy(&length, &binary[16], 8);
  const uint64_t of_body =
      checksum(std::span(binary).first(std::clamp<size_t>(length, 64, binary.size())).subspan(64));
  std::memcpy(&binary[32], &of_body, 8);
  const uint64_t of_header = checksum(std::span(binary).first(56));
  std::memcpy(&binary[56], &of_header, 8);
}

format::LoadOptions usual(runtime::Settings settings) {
  return {.open_device = devices::backend_named, .settings = settings};
}

format::LoadOptions without_npu(runtime::Settings settings) {
  const auto open = [](const std::string& configuration) {
    if (configuration != "cpu") fail(ErrorCode::io, "its driver is missing");
    return devices::backend_named(configuration);
  };
  return {.open_device = open, .settings = settings};
}

ProgramPtr loaded(const Binary& binary, const format::LoadOptions& options) {
  Memory memory(std::ssize(binary));
  std::ranges::copy(binary, memory.data());
  return format::load_memory(own(std::move(memory)), options);
}

Values outputs_of(const ProgramPtr& program, const Values& inputs, std::string_view method) {
  ThreadPool pool(1);
  return runtime::Session(program, pool, method).run(inputs);
}

format::ProvidedSection Lender::provide(size_t index, const format::Section& section) {
  Memory block(section.size);
  std::memcpy(block.data(), binary_.data() + section.offset, section.size);
  format::ProvidedSection provided = {.data = block.data(), .size = section.size};
  if (meddle) meddle(index, provided);
  blocks_.at(index) = std::move(block);
  asked.push_back(index);
  return provided;
}

void Lender::release(size_t index, const format::Section& /*section*/,
                     const format::ProvidedSection& /*provided*/) noexcept {
  released.push_back(index);
  blocks_[index] = Memory();
}

ProgramPtr loaded_with(const Binary& binary, const std::shared_ptr<Lender>& lender,
                       const format::LoadOptions& options) {
  const int64_t length = format::structure_bytes(std::span(binary).first(format::kHeaderBytes));
  return format::load_provided(Binary(binary.begin(), binary.begin() + length), lender, options);
}

Warnings::Warnings() {
  set_log_sink([this](LogLevel, const std::string& line) { lines.push_back(line); }, LogLevel::warning);
}

Warnings::~Warnings() { set_log_sink({}, LogLevel::warning); }

}  // namespace sprat::testing
