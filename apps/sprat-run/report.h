// What sprat-run shows and writes.
#pragma once

#include <sprat/sprat.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace sprat::runner {

/// A line on standard output.
void say(std::string_view line);
/// A line on standard error.
void note(std::string_view line);

/// Such as "float32[batch,3]".
std::string type_text(sprat_dtype dtype, std::span<const int64_t> shape);
std::string type_text(const sprat_tensor_info& tensor);
std::string time_text(double seconds);

void show_info(const sprat_info& info);
void show_event(const sprat_profile_event& event);
void show_output(const sprat_output& output);

/// Each to FOLDER/NAME.npy. What cannot stand in a file's name becomes "_".
void write_outputs(std::span<const sprat_output> outputs, const std::string& folder);

}  // namespace sprat::runner
