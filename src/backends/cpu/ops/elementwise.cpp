#include "backends/cpu/ops/elementwise.h"

#include <algorithm>
#include <bitset>

#include "backends/cpu/parallel.h"

namespace sprat::cpu {
namespace {

// Long enough to repay a call for each node, short enough that a few blocks fit the first cache.
constexpr int64_t kBlockElements = 1024;
constexpr int64_t kWidestElement = 8;
constexpr size_t kMaxChainInputs = 2 * kMaxChainLength + 1;

struct Instruction {
  struct Source {
    bool is_input = false;
    /// Of the chain's input, or of the block that holds an earlier result.
    int64_t index = 0;
  };
  MapKernel kernel = nullptr;
  ir::ClampAttrs bounds;
  std::vector<Source> sources;
  int64_t block = 0;
};

struct Chain {
  std::string name;
  std::vector<Slot> inputs;
  std::vector<Instruction> instructions;
  DType dtype = DType::f32;
  const KernelSet* kernels = nullptr;
};

template <class Range, class Item>
int64_t position_in(const Range& range, const Item& item) {
  return std::find(range.begin(), range.end(), item) - range.begin();
}

Chain compile_chain(Lowering& lowering, std::span<const ir::Node* const> nodes) {
  Chain chain = {.dtype = nodes.back()->output()->dtype(), .kernels = &lowering.kernels()};
  std::vector<size_t> uses_left;
  std::bitset<kMaxChainLength> taken;
  for (const ir::Node* node : nodes) {
    Instruction instruction = {.kernel = find_map_kernel(*node, lowering.kernels())};
    if (node->op() == ir::Op::clamp) instruction.bounds = node->attrs<ir::ClampAttrs>();
    while (taken[instruction.block]) ++instruction.block;
    taken.set(instruction.block);
    for (const ir::Value* input : node->inputs()) {
      if (const int64_t earlier = position_in(nodes, input->producer()); earlier < std::ssize(nodes)) {
        const int64_t block = chain.instructions[earlier].block;
        instruction.sources.push_back({.index = block});
        if (--uses_left[earlier] == 0) taken.reset(block);
        continue;
      }
      const Slot slot = lowering.slot(input);
      instruction.sources.push_back({.is_input = true, .index = position_in(chain.inputs, slot)});
      if (instruction.sources.back().index == std::ssize(chain.inputs)) chain.inputs.push_back(slot);
    }
    uses_left.push_back(node->output()->uses().size());
    chain.instructions.push_back(std::move(instruction));
    chain.name += cat(chain.name.empty() ? "" : "+", node->op());
  }
  return chain;
}

// A chain over a stack of matrices, cut into blocks of whole rows or of parts of one row.
class BoundChain {
 public:
  /// `views` are the inputs and then the result, with their axes merged.
  BoundChain(const Chain& chain, std::vector<View> views)
      : chain_(&chain),
        views_(std::move(views)),
        rows_(views_[0].shape.end()[-2]),
        columns_(views_[0].shape.back()),
        block_columns_(std::min(columns_, kBlockElements)),
        block_rows_(std::min(rows_, kBlockElements / block_columns_)),
        across_(divide_up(columns_, block_columns_)),
        plane_blocks_(divide_up(rows_, block_rows_) * across_),
        planes_(views_[0].size() / (rows_ * columns_)) {
    for (const View& view : views_) element_bytes_.push_back(size_of(view.dtype));
  }

  void operator()(const Frame& frame) const {
    const int64_t cycles = block_rows_ * block_columns_ * (std::ssize(chain_->instructions) + 1) / 4;
    for_ranges(frame.pool(), planes_ * plane_blocks_, cycles + 1, [&](int64_t begin, int64_t end) {
      for (int64_t index = begin; index < end; ++index) run_block(frame, index);
    });
  }

 private:
  void run_block(const Frame& frame, int64_t index) const {
    const int64_t outer_axes = views_[0].rank() - 2;
    const int64_t plane = index / plane_blocks_;
    const int64_t row = index % plane_blocks_ / across_ * block_rows_;
    const int64_t column = index % across_ * block_columns_;
    std::byte* corners[kMaxChainInputs + 1];
    for (int64_t i = 0; i < std::ssize(views_); ++i) {
      const View& view = views_[i];
      const int64_t offset =
          offset_of(view, outer_axes, plane) + row * view.strides[outer_axes] + column * view.strides.back();
      corners[i] = frame.at<std::byte>(i) + offset * element_bytes_[i];
    }

    alignas(kAlignment) std::byte blocks[kMaxChainLength][kBlockElements * kWidestElement];
    MapBlock job = {.rows = std::min(block_rows_, rows_ - row),
                    .columns = std::min(block_columns_, columns_ - column),
                    .kernels = chain_->kernels};
    for (const Instruction& instruction : chain_->instructions) {
      for (MapBlock::Operand* operand = job.inputs; const auto& [is_input, source] : instruction.sources) {
        *operand++ = is_input ? MapBlock::Operand{corners[source], views_[source].strides[outer_axes],
                                                  views_[source].strides.back()}
                              : MapBlock::Operand{blocks[source], job.columns, 1};
      }
      job.output = &instruction == &chain_->instructions.back() ? corners[views_.size() - 1]
                                                                : blocks[instruction.block];
      job.low = instruction.bounds.low;
      job.high = instruction.bounds.high;
      instruction.kernel(job);
    }
  }

  const Chain* chain_;
  std::vector<View> views_;
  std::vector<int64_t> element_bytes_;
  int64_t rows_;
  int64_t columns_;
  int64_t block_columns_;
  int64_t block_rows_;
  int64_t across_;
  int64_t plane_blocks_;
  int64_t planes_;
};

// Whether a chain can read it in place: along the last axis that is not of size 1, it is dense or constant.
bool lies_in_rows(const View& view) {
  int64_t inner = view.rank() - 1;
  while (inner > 0 && view.shape[inner] == 1) --inner;
  return inner < 0 || view.strides[inner] == 0 || view.strides[inner] == 1;
}

// The order in which a whole input lies, if all the others can be read in it too; else nothing. Working in
// that order spares a transpose, often for good, as between two convolutions.
Ints order_without_copies(const std::vector<View>& views) {
  if (std::ranges::all_of(views, lies_in_rows)) return {};
  for (const View& candidate : views) {
    Ints order = memory_order(candidate);
    const View stored = candidate.transposed(order);
    const auto follows = [&](const View& view) { return lies_in_rows(view.transposed(order)); };
    const bool is_whole = std::ranges::all_of(
        order, [&](int64_t axis) { return candidate.shape[axis] == 1 || candidate.strides[axis] > 0; });
    if (is_whole && stored.shape.back() >= kPanel && std::ranges::all_of(views, follows)) return order;
  }
  return {};
}

View bind_chain(const Chain& chain, Binder& binder, const Ints& shape) {
  std::vector<View> views;
  views.reserve(chain.inputs.size() + 1);
  for (const Slot input : chain.inputs) views.push_back(binder.view(input).broadcast(shape));
  const Ints order = order_without_copies(views);
  for (size_t i = 0; i < views.size(); ++i) {
    if (!order.empty()) {
      views[i] = views[i].transposed(order);
    } else if (!lies_in_rows(views[i])) {
      views[i] = binder.dense(chain.inputs[i]).broadcast(shape);
    }
  }
  const View result = binder.allocate(order.empty() ? shape : permuted(shape, order), chain.dtype);
  views.push_back(result);
  merge_axes(views, 2);
  binder.emit(chain.name, views, BoundChain(chain, views));
  return order.empty() ? result : result.transposed(inverse_permutation(order));
}

}  // namespace

BindFunction lower_chain(Lowering& lowering, std::span<const ir::Node* const> nodes) {
  return [chain = compile_chain(lowering, nodes)](Binder& binder, const Ints& shape) {
    return bind_chain(chain, binder, shape);
  };
}

}  // namespace sprat::cpu
