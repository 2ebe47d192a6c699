// Writes ONNX's messages for tests.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "onnx/file/wire_writer.h"
#include "onnx/import.h"

namespace sprat::testing {

inline constexpr int kFloat = 1;
inline constexpr int kInt64 = 7;
inline constexpr int kString = 8;
inline constexpr int kBool = 9;

using onnx::bytes_field;
using onnx::number_field;
using onnx::varint;

template <class T>
std::string raw_data(const std::vector<T>& values) {
  return bytes_field(9, {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)});
}

inline std::string tensor(std::string_view name, int type, const ir::Ints& shape, std::string_view data) {
  std::string message;
  for (const int64_t size : shape) message += number_field(1, size);
  return cat(message, number_field(2, type), bytes_field(8, name), data);
}

// Fields of a node.

inline std::string attribute(std::string_view name, int64_t value) {
  return bytes_field(5, bytes_field(1, name) + number_field(3, value) + number_field(20, 2));
}

inline std::string subgraph(std::string_view name, std::string_view graph) {
  return bytes_field(5, bytes_field(1, name) + bytes_field(6, graph) + number_field(20, 5));
}

inline std::string named(std::string_view name) { return bytes_field(3, name); }

// Fields of a graph.

inline std::string node(std::string_view output, std::string_view op_type,
                        const std::vector<std::string>& inputs, std::string_view more = "") {
  std::string message;
  for (const std::string& input : inputs) message += bytes_field(1, input);
  return bytes_field(1, cat(message, bytes_field(2, output), bytes_field(4, op_type), more));
}

template <class T>
std::string initializer(std::string_view name, const ir::Ints& shape, const std::vector<T>& values) {
  return bytes_field(5, tensor(name, std::is_same_v<T, float> ? kFloat : kInt64, shape, raw_data(values)));
}

inline std::string list(std::string_view name, const ir::Ints& values) {
  return initializer(name, {std::ssize(values)}, values);
}

inline std::string scalar(std::string_view name, int64_t value) {
  return initializer<int64_t>(name, {}, {value});
}

/// Each size is a number or a name.
inline std::string input(std::string_view name, int type, const std::vector<std::string>& sizes) {
  std::string shape;
  for (const std::string& size : sizes) {
    shape += bytes_field(1, size[0] <= '9' ? number_field(1, std::stoll(size)) : bytes_field(2, size));
  }
  const std::string tensor_type = number_field(1, type) + bytes_field(2, shape);
  return bytes_field(11, bytes_field(1, name) + bytes_field(2, bytes_field(1, tensor_type)));
}

inline std::string input_of_any_rank(std::string_view name, int type) {
  return bytes_field(11, bytes_field(1, name) + bytes_field(2, bytes_field(1, number_field(1, type))));
}

inline std::string output(std::string_view name) { return bytes_field(12, bytes_field(1, name)); }

inline onnx::Source source_of(std::string_view bytes) {
  Memory memory(std::ssize(bytes));
  if (!bytes.empty()) std::memcpy(memory.data(), bytes.data(), bytes.size());
  return {.storage = own(std::move(memory))};
}

inline std::string model(std::string_view graph) {
  return number_field(1, 10) + bytes_field(7, graph) + bytes_field(8, number_field(2, 21));
}

inline ir::Model imported(std::string_view graph, const onnx::KnownInputs& known = {}) {
  return std::get<ir::Model>(onnx::import_model(source_of(model(graph)), known));
}

}  // namespace sprat::testing
