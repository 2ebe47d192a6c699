// Programs, their binaries, and a provider of weights that keeps accounts.
#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <string>
#include <vector>

#include "compiler/compile.h"
#include "format/load.h"
#include "format/save.h"
#include "harness/errors.h"
#include "harness/tensors.h"

namespace sprat::testing {

using Binary = std::vector<std::byte>;
using ProgramPtr = std::shared_ptr<const runtime::Program>;
using Values = std::vector<ir::Tensor>;

inline constexpr const char* kNpu = "reference:name=npu:refuse=erf";

struct Build {
  /// In the text form. They become the methods "main", "m1", "m2"...
  std::vector<std::string> graphs;
  std::vector<std::string> backends = {"cpu"};
  bool fallback = false;
  runtime::Settings settings;
  bool optimize = false;
};

ProgramPtr built(const Build& build);
/// A file of tests/format/golden.
std::string golden_text(std::string_view name);
/// golden/flow.txt on an NPU and the CPU, with a fallback.
Build flow_build();
Values flow_inputs(int64_t rows = 3, int64_t count = 2, bool twice = true);

Binary saved(const runtime::Program& program);
std::string_view characters(const Binary& binary);
Binary contents_of(const std::string& path);
/// Sets the header's two checksums to those of what the binary now holds.
void repair_checksums(Binary& binary);

/// With the registry's devices.
format::LoadOptions usual(runtime::Settings settings = {});
/// As on a machine that has only the CPU.
format::LoadOptions without_npu(runtime::Settings settings = {});
ProgramPtr loaded(const Binary& binary, const format::LoadOptions& options = usual());

Values outputs_of(const ProgramPtr& program, const Values& inputs, std::string_view method = "main");

/// Gives each section a block of its own, and frees that on release, so that a sanitiser sees a late read.
class Lender final : public format::WeightProvider {
 public:
  explicit Lender(const Binary& binary)
      : binary_(binary), blocks_(format::summarize(binary).sections.size()) {
    asked.reserve(blocks_.size());
    released.reserve(blocks_.size());
  }

  format::ProvidedSection provide(size_t index, const format::Section& section) override;
  void release(size_t index, const format::Section& section,
               const format::ProvidedSection& provided) noexcept override;

  std::function<void(size_t index, format::ProvidedSection&)> meddle;
  /// Those that it gave.
  std::vector<size_t> asked;
  std::vector<size_t> released;

 private:
  const Binary& binary_;
  std::vector<Memory> blocks_;
};

/// From the structure alone.
ProgramPtr loaded_with(const Binary& binary, const std::shared_ptr<Lender>& lender,
                       const format::LoadOptions& options = usual());

/// Collects the warnings for as long as it lives.
struct Warnings {
  Warnings();
  Warnings(const Warnings&) = delete;
  Warnings& operator=(const Warnings&) = delete;
  ~Warnings();

  std::vector<std::string> lines;
};

}  // namespace sprat::testing
