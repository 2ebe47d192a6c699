// TensorProto to tensor, wherever its elements lie.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

#include "ir/tensor.h"
#include "onnx/file/coding.h"
#include "onnx/file/proto.h"
#include "onnx/import.h"

namespace sprat::onnx {

/// The element type with that number in ONNX, if sprat has it.
std::optional<DType> find_dtype(int64_t data_type);
/// The same, or an error that names the type.
DType dtype_from(int64_t data_type);
int64_t data_type_of(DType dtype);

/// Refuses a location outside the model's folder.
std::shared_ptr<const Storage> map_data_file(const std::string& model_path, const std::string& location);

class TensorLoader {
 public:
  explicit TensorLoader(Source source) : source_(std::move(source)) {}

  /// Large raw data and external data stay where they are. Loading `proto` again shares the elements.
  ir::Tensor load(const TensorProto& proto);
  /// The same, but one of a type that has a Coding is not refused: this gives its codes.
  ir::Tensor load_codes(const TensorProto& proto);

  /// Gives back the pages of every file that it has read.
  void evict() const;

 private:
  ir::Tensor locate(const TensorProto& proto);
  ir::Tensor locate_coded(const TensorProto& proto, const Coding& coding);
  ir::Tensor fill_in(const TensorProto& proto, const ir::Tensor& values);
  void count_expanded(int64_t bytes);
  ir::Tensor locate_external(const TensorProto& proto, DType dtype, int64_t byte_count);

  Source source_;
  std::unordered_map<const TensorProto*, ir::Tensor> loaded_;
  int64_t expanded_bytes_ = 0;
};

}  // namespace sprat::onnx
