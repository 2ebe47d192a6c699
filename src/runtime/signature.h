// What a method takes and gives, and the words for inputs that do not fit it.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "backend/device_memory.h"
#include "host/evaluate.h"

namespace sprat::runtime {

/// A fixed size, or what to call a dynamic one.
using DeclaredSize = std::variant<int64_t, std::string>;

/// An input or output. Only a model that its first run decides leaves the type or the shape open.
struct TensorSpec {
  std::string name;
  std::optional<DType> dtype;
  std::optional<std::vector<DeclaredSize>> shape;
  /// As in ir::Port.
  std::string form;
};

/// An input by its name.
struct Feed {
  std::string_view name;
  host::ConstArray array;
  /// If not null, the elements lie there, and the array has none.
  std::shared_ptr<backend::DeviceMemory> on_device;
};

/// Its checks throw invalid_input, and allocate nothing when they pass.
class Signature {
 public:
  Signature() = default;
  Signature(std::vector<TensorSpec> inputs, std::vector<TensorSpec> outputs);

  const std::vector<TensorSpec>& inputs() const { return inputs_; }
  const std::vector<TensorSpec>& outputs() const { return outputs_; }

  size_t position_of(std::string_view input) const;
  /// For a name such as "x[2]" that is no input's: the sequence or optional "x" among the inputs. Else null.
  const TensorSpec* holder_of(std::string_view item) const;

  /// Puts the feeds in the order of inputs(), and checks them.
  void arrange(std::span<const Feed> feeds, std::vector<host::ConstArray>& arrays) const;
  /// After that, the same for their device memory. It leaves the list empty if none has any.
  void arrange_on_device(std::span<const Feed> feeds,
                         std::vector<std::shared_ptr<backend::DeviceMemory>>& memory) const;

  /// Checks the count, and each one's element type, rank, fixed sizes and alignment.
  void check(std::span<const host::ConstArray> arrays) const;
  void check(size_t position, const host::ConstArray& array) const;

  /// Such as `the inputs are "x" float32[2,3], "y" float32[4]`.
  std::string describe(std::span<const host::ConstArray> arrays) const;

 private:
  [[noreturn]] void fail_on_count(std::span<const Feed> feeds) const;

  std::vector<TensorSpec> inputs_;
  std::vector<TensorSpec> outputs_;
  std::map<std::string, size_t, std::less<>> positions_;
};

}  // namespace sprat::runtime
