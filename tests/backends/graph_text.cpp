#include "backends/graph_text.h"

#include <algorithm>

namespace sprat::testing {

std::string GraphText::input(const ir::Ints& shape, std::string_view dtype) {
  std::string label = cat('%', count_++);
  inputs_.push_back(cat(label, ": ", dtype, list(shape)));
  return label;
}

std::string GraphText::constant(const ir::Ints& shape) {
  return define(cat("constant float32", list(shape), " random(", count_, ')'));
}

std::string GraphText::constant(const ir::Ints& shape, std::string_view dtype,
                                const std::vector<float>& elements) {
  return define(cat("constant ", dtype, list(shape), " {", join(elements), '}'));
}

std::string GraphText::scalar(std::string_view number, std::string_view dtype) {
  return define(cat("constant ", dtype, "[] {", number, '}'));
}

std::string GraphText::node(std::string_view operation, const std::vector<std::string>& operands) {
  const size_t name_end = std::min(operation.find(' '), operation.size());
  return define(
      cat(operation.substr(0, name_end), '(', join(operands, ", "), ')', operation.substr(name_end)));
}

std::string GraphText::epilogue(std::string x, const ir::Ints& shape, size_t channel_axis,
                                const std::vector<std::string>& steps) {
  ir::Ints channels(shape.size(), 1);
  channels[channel_axis] = shape[channel_axis];
  for (const std::string& step : steps) {
    if (step == "bias" || step == "row") {
      x = node("add", {x, operand(channels, step == "bias")});
    } else {
      x = step == "residual" ? node("add", {input(shape), x}) : node(step, {x});
    }
  }
  return x;
}

std::string GraphText::finish(const std::vector<std::string>& outputs) const {
  return cat("graph (", join(inputs_, ", "), ") {\n", body_, "  return ", join(outputs, ", "), "\n}");
}

std::string GraphText::define(const std::string& definition) {
  std::string label = cat('%', count_++);
  body_ += cat("  ", label, " = ", definition, '\n');
  return label;
}

std::vector<std::vector<std::string>> all_epilogues() {
  std::vector<std::vector<std::string>> epilogues = {{}, {"bias"}, {"residual"}, {"bias", "residual"}};
  for (const char* activation : {"clamp low=0", "clamp low=-0.5 high=0.75", "gelu",
                                 "gelu tanh_approximation=true", "silu", "hard_swish", "sigmoid", "tanh"}) {
    epilogues.insert(epilogues.end(), {{activation},
                                       {"bias", activation},
                                       {"residual", activation},
                                       {activation, "residual"},
                                       {"bias", "residual", activation},
                                       {"bias", activation, "residual"}});
  }
  epilogues.insert(epilogues.end(), {{"row", "silu"},
                                     {"bias", "bias"},
                                     {"residual", "bias"},
                                     {"clamp low=0", "bias"},
                                     {"residual", "gelu", "residual"},
                                     {"bias", "clamp high=0.5", "sigmoid", "neg"}});
  return epilogues;
}

}  // namespace sprat::testing
