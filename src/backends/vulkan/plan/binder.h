// What an operator uses to turn itself into dispatches, once sizes are known.
#pragma once

#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "backend/arena_plan.h"
#include "backends/vulkan/plan/pieces.h"
#include "backends/vulkan/plan/plan.h"
#include "backends/vulkan/plan/weights.h"

namespace sprat::vulkan {

/// A kernel's own parameters, in the order of its OWN_PARAMETERS.
class Words {
 public:
  /// Throws unsupported if it needs more than 32 bits.
  Words& integer(int64_t value);
  Words& integers(std::span<const int64_t> values);
  Words& real(float value);
  Words& bits(uint32_t value);
  Words& wide(uint64_t value);

  const std::vector<uint32_t>& all() const { return words_; }

 private:
  std::vector<uint32_t> words_;
};

/// Enough to hide latency on any GPU, and allowed on all.
inline constexpr int64_t kUsualGroupSize = 64;

struct Launch {
  Shader shader = Shader::copy;
  std::string_view name;
  /// By slot. Each has the outer axes first and the columns last; any between them count only toward its
  /// range.
  Views operands;
  /// Of the outer axes and the columns.
  Ints shape;
  /// A bit for each operand of which whole quads may be touched, or whose last columns the kernel reads
  /// apart.
  uint32_t ragged = 0;
  /// 0 means one for each quad.
  int64_t invocations = 0;
  int64_t group_size = kUsualGroupSize;
  std::vector<uint32_t> constants;
  Words words;
  /// For each position of `shape`.
  int64_t work = kWorkOfAMove;
};

/// An operand that is not there, in the shape of those that are.
View absent(const Ints& shape);
/// Whether a kernel can take four columns with one access.
bool is_aligned(const View& view, bool ragged = false);

/// A view's element type is how it is stored, which may be float16 for a float32 value.
class Binder {
 public:
  Binder(const ir::Graph& graph, const ir::Bindings& sizes, const Traits& traits, Weights& weights,
         backend::Precision precision);

  const Traits& traits() const { return traits_; }
  bool prefers_halves() const { return precision_ == backend::Precision::fp16; }
  Ints evaluate(const ir::Shape& shape) const { return ir::evaluate(shape, sizes_); }
  Ints shape(const ir::Value* value) const { return evaluate(value->shape()); }

  View view(const ir::Value* value);
  void define(const ir::Value* value, View view) { views_[value->id()] = std::move(view); }
  /// Later dispatches stand for these nodes.
  void begin_step(ir::Origin origin, const ir::Dim& flops);

  /// Dense, and alive from the first dispatch that names it to the last.
  View allocate(const Ints& shape, DType dtype);
  /// Float16 if that was asked for and suits the value; else its own type.
  DType storage_for(const ir::Value* value) const;
  /// An int32 vector that lies nowhere, and holds 0, 1, 2...
  View counting(int64_t size);
  /// Where a check reports. It has the shape of a kernel's result.
  View fault(std::optional<int64_t> axis, int64_t axis_size);

  bool is_constant(const View& view) const;
  /// The elements of a constant's view, with these strides and this type.
  View as_weight(const View& view, const Ints& strides, DType dtype, int64_t elements);

  void emit(Launch launch);

  /// Makes a view the output if it is all of a temporary. If not, it gives the memory to copy it to.
  std::optional<View> make_output(size_t index);
  Plan finish() &&;

 private:
  View add_place(Place place, const Ints& shape, DType dtype);
  View on_device(View view);
  void share_last_slot(Views& operands);
  Command::Binding binding_of(std::span<const View> views);
  std::array<int64_t, 3> groups_for(int64_t count) const;

  const ir::Graph& graph_;
  const ir::Bindings& sizes_;
  const Traits& traits_;
  Weights& weights_;
  backend::Precision precision_;

  Plan plan_;
  std::vector<std::optional<View>> views_;
  // These go by place.
  std::map<int64_t, ir::Tensor> constants_;
  std::vector<backend::Lifetime> lifetimes_;
  std::map<size_t, int64_t> block_places_;
  std::map<Variant, size_t> variant_numbers_;
  ir::Origin origin_;
  int64_t flops_ = 0;
  size_t first_step_ = 0;
};

}  // namespace sprat::vulkan
