// Files that users mistake for ONNX files.
#pragma once

#include <string_view>

namespace sprat::onnx {

/// Throws invalid_model, saying what the file is and what to do, if it starts like another format.
/// For a file that failed to parse: a few of the signs could occur in a sound one.
void refuse_foreign_format(std::string_view file);

}  // namespace sprat::onnx
