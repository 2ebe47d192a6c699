#include "report.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <set>

#include "base/atomic_file.h"
#include "base/dtype.h"
#include "npy.h"

namespace sprat::runner {
namespace {

// As many as fit a line.
constexpr size_t kValuesShown = 6;
// Leaves room for a number and the extension in the 255 bytes of a file's name.
constexpr size_t kLongestStem = 200;

void write_line(std::string_view line, std::FILE* stream) {
  // The stream remembers a failure, and main asks at the end.
  static_cast<void>(std::fwrite(line.data(), 1, line.size(), stream));
  static_cast<void>(std::fputc('\n', stream));
}

std::string file_stem(std::string_view name, std::set<std::string>& taken) {
  std::string stem(name.substr(0, kLongestStem));
  std::ranges::replace(stem, '/', '_');
  if (stem.empty() || stem[0] == '.') stem.insert(0, "_");
  std::string unique = stem;
  for (int copy = 2; !taken.insert(unique).second; ++copy) unique = cat(stem, '_', copy);
  return unique;
}

std::string_view config_name(sprat_config_kind kind) {
  switch (kind) {
    case SPRAT_CONFIG_THREADS: return "threads";
    case SPRAT_CONFIG_MEMORY_LIMIT: return "memory_limit";
    case SPRAT_CONFIG_STRICT: return "strict";
    case SPRAT_CONFIG_VERIFY_WEIGHTS: return "verify_weights";
    case SPRAT_CONFIG_SEED: return "seed";
    default: return "unknown";
  }
}

}  // namespace

void say(std::string_view line) { write_line(line, stdout); }
void note(std::string_view line) { write_line(line, stderr); }

std::string type_text(sprat_dtype dtype, std::span<const int64_t> shape) {
  return cat(sprat_dtype_name(dtype), "[", join(shape), "]");
}

std::string type_text(const sprat_tensor_info& tensor) {
  std::vector<std::string> sizes(tensor.rank);
  for (size_t axis = 0; axis < tensor.rank; ++axis) {
    sizes[axis] = tensor.size_names[axis] ? tensor.size_names[axis] : cat(tensor.shape[axis]);
  }
  const std::string_view form = tensor.form;
  return cat(sprat_dtype_name(tensor.dtype), "[", join(sizes), "]", form.empty() ? "" : " for ", form);
}

std::string time_text(double seconds) {
  std::array<char, 32> text{};
  static_cast<void>(std::snprintf(text.data(), text.size(), "%.3f ms", seconds * 1e3));
  return text.data();
}

void show_info(const sprat_info& info) {
  say(cat("format version ", info.format_version, ", ", info.total_bytes,
          " bytes, of which the structure takes ", info.structure_bytes));
  for (const sprat_method_info* method : std::span(info.methods, info.method_count)) {
    say(cat("method ", method->name));
    for (const auto* input : std::span(method->inputs, method->input_count)) {
      say(cat("  input  ", input->name, ": ", type_text(*input)));
    }
    for (const auto* output : std::span(method->outputs, method->output_count)) {
      say(cat("  output ", output->name, ": ", type_text(*output)));
    }
  }
  for (const sprat_need* need : std::span(info.needs, info.need_count)) {
    say(cat("needs ", need->configuration, " for ", need->parts, need->parts == 1 ? " part" : " parts",
            need->has_cpu_fallback ? ", with a CPU fallback" : ""));
  }
  for (const sprat_config& entry : std::span(info.config, info.config_count)) {
    say(cat("setting ", config_name(entry.kind), ": ", entry.value));
  }
  for (const sprat_property& option : std::span(info.compile_options, info.compile_option_count)) {
    say(cat("compiled with ", option.name, ": ", option.value));
  }
  for (const sprat_section* section : std::span(info.sections, info.section_count)) {
    say(cat("section ", section->index, ": ", section->bytes, " bytes at ", section->offset, ", ",
            section->is_self_test             ? "the self-test"
            : section->method == SPRAT_SHARED ? "shared"
                                              : cat("for ", info.methods[section->method]->name)));
  }
}

void show_event(const sprat_profile_event& event) {
  constexpr size_t kTimeColumns = 14;
  std::string line = time_text(event.seconds);
  line.insert(0, kTimeColumns - std::min(kTimeColumns, line.size()), ' ');
  line += cat("  ", event.name);
  if (event.backend != nullptr) line += cat(" on ", event.backend);
  if (event.node_count > 0) line += cat(": ", event.op_types[0], " ", in_quotes(event.nodes[0]));
  if (event.node_count > 1) line += cat(" and ", event.node_count - 1, " more");
  say(line);
}

void show_output(const sprat_output& output) {
  const size_t count = output.bytes / sprat_dtype_size(output.dtype);
  std::string line = cat(output.name, ": ", type_text(output.dtype, {output.shape, output.rank}));
  visit_dtype(*dtype_named(sprat_dtype_name(output.dtype)), [&]<class T>(std::type_identity<T>) {
    for (const T value : std::span(static_cast<const T*>(output.data), std::min(count, kValuesShown))) {
      line += cat(" ", static_cast<std::conditional_t<std::is_arithmetic_v<T>, T, float>>(value));
    }
  });
  say(count > kValuesShown ? line + " ..." : line);
}

void write_outputs(std::span<const sprat_output> outputs, const std::string& folder) {
  std::set<std::string> taken;
  for (const sprat_output& output : outputs) {
    const std::string path =
        cat(folder, folder.ends_with('/') ? "" : "/", file_stem(output.name, taken), ".npy");
    AtomicFile file(path);
    file.write(npy_header(output.dtype, {output.shape, output.rank}));
    file.write({static_cast<const char*>(output.data), output.bytes});
    file.commit();
    note(cat("wrote ", in_quotes(output.name), " to ", path));
  }
}

}  // namespace sprat::runner
