#include "backend/stored_parts.h"

#include <algorithm>
#include <map>

#include "base/arithmetic.h"
#include "ir/serialize.h"
#include "ir/symbol_scope.h"

namespace sprat::backend {
namespace {

constexpr uint64_t kStoredPartsVersion = 1;
// As a weight, a smaller constant would be mostly padding.
constexpr size_t kSmallestWeightBytes = kAlignment;

// Numbers the constants in the order in which the graphs first read them, and writes an entry for each.
class ConstantTable {
 public:
  explicit ConstantTable(std::span<const StoredWeight> weights) {
    for (const StoredWeight& weight : weights) weights_[weight.constant].push_back(&weight);
  }

  uint64_t number_of(const ir::Tensor& constant) {
    const auto [entry, added] = numbers_.try_emplace(key_of(constant), numbers_.size());
    if (added) write_entry(constant);
    return entry->second;
  }

  std::span<const std::byte> bytes() const { return out_.bytes(); }
  std::vector<SavedWeight> take_weights() { return std::move(saved_); }

 private:
  void write_entry(const ir::Tensor& constant) {
    const auto found = weights_.find(key_of(constant));
    if (found == weights_.end() || constant.bytes().size() < kSmallestWeightBytes) {
      out_.number(0);
      return out_.tensor(constant.reshaped({constant.size()}));
    }
    out_.number(found->second.size());
    for (const StoredWeight* weight : found->second) {
      out_.name(weight->packing.layout);
      out_.number(weight->packing.panel);
      out_.type({weight->packing.dtype, ir::to_shape(weight->packing.shape)});
      out_.number(weight->saved.parts.size());
      for (const size_t part : weight->saved.parts) out_.number(part);
      saved_.push_back(weight->saved);
    }
  }

  std::map<ConstantKey, std::vector<const StoredWeight*>> weights_;
  std::map<ConstantKey, uint64_t> numbers_;
  ir::Writer out_;
  std::vector<SavedWeight> saved_;
};

// The loader keeps the weights alive.
class LoadersMemory final : public Storage {
 public:
  std::span<const std::byte> bytes() const override { return {}; }
};

class TableReader {
 public:
  TableReader(std::span<const std::byte> table, size_t parts, const LoadArguments& arguments,
              const PackedSize& packed_size)
      : in_(table), parts_(parts), memory_(arguments.weights), packed_size_(packed_size) {
    while (in_.remaining() > 0) read_entry();
    if (weights_.size() != memory_.size())
      fail_damaged("the parts list ", weights_.size(), " weights, but there are ", memory_.size());
  }

  ir::Tensor constant(uint64_t number, DType dtype, ir::Ints shape) const {
    if (number >= constants_.size()) fail_damaged("there is no constant ", number);
    const ir::Tensor& stored = constants_[number];
    if (stored.dtype() != dtype || stored.size() != product(shape)) {
      fail_damaged("constant ", number, " is stored as ", stored.type(), ", but read as ",
                   ir::TensorType{dtype, ir::to_shape(shape)});
    }
    return stored.reshaped(std::move(shape));
  }

  std::vector<StoredWeight> take_weights() { return std::move(weights_); }

 private:
  void read_entry() {
    const size_t copies = in_.count();
    if (copies == 0) constants_.push_back(in_.tensor());
    for (size_t copy = 0; copy < copies; ++copy) {
      Packing packing = read_packing();
      SavedWeight saved = {next_weight(packing), read_parts()};
      if (copy == 0) {
        const int64_t bytes = product(packing.shape) * size_of(packing.dtype);
        ensure(bytes / 2 <= std::ssize(saved.bytes), "a weight is under half of its constant");
        if (bytes <= std::ssize(saved.bytes)) {
          constants_.emplace_back(packing.dtype, packing.shape, storage_, saved.bytes.first(bytes));
        } else {
          constants_.emplace_back(packing.dtype, packing.shape, Memory(bytes));  // Never touched.
        }
      }
      const ConstantKey key = key_of(constant(constants_.size() - 1, packing.dtype, packing.shape));
      weights_.push_back({key, std::move(packing), std::move(saved)});
    }
  }

  Packing read_packing() {
    Packing packing = {.layout = std::string(in_.name()), .panel = in_.size()};
    const ir::TensorType type = in_.type();
    if (!ir::is_static(type.shape) || ir::element_count(type.shape) == 0)
      fail_damaged("weight ", weights_.size(), " cannot be ", type);
    packing.dtype = type.dtype;
    packing.shape = ir::to_ints(type.shape);
    return packing;
  }

  std::span<const std::byte> next_weight(const Packing& packing) const {
    const size_t position = weights_.size();
    if (position == memory_.size()) fail_damaged("the parts list more weights than the ", position, " there");
    const std::span<const std::byte> bytes = memory_[position];
    if (const int64_t needed = packed_size_(packing); needed != std::ssize(bytes)) {
      fail_damaged("weight ", position, " has ", bytes.size(), " bytes, but its layout and shape need ",
                   needed);
    }
    ensure(reinterpret_cast<uintptr_t>(bytes.data()) % kAlignment == 0, "a loaded weight is not aligned");
    return bytes;
  }

  std::vector<size_t> read_parts() {
    std::vector<size_t> parts(in_.count());
    for (size_t& part : parts) part = in_.index(parts_, "part");
    if (std::ranges::adjacent_find(parts, std::greater_equal<>()) != parts.end())
      fail_damaged("the parts that read weight ", weights_.size(), " are out of order");
    return parts;
  }

  ir::Reader in_;
  size_t parts_;
  std::span<const std::span<const std::byte>> memory_;
  const PackedSize& packed_size_;
  std::shared_ptr<const Storage> storage_ = std::make_shared<LoadersMemory>();
  std::vector<ir::Tensor> constants_;
  std::vector<StoredWeight> weights_;
};

PartInterface interface_of(const ir::Graph& graph) {
  PartInterface part = {.requirements = graph.requirements()};
  ir::SymbolScope listed;
  const auto list = [&](const std::vector<ir::Symbol>& symbols) {
    for (const ir::Symbol symbol : symbols) {
      if (!listed.defines(symbol)) part.symbols.push_back(symbol);
      listed.define(symbol);
    }
  };
  for (const ir::Value* input : graph.inputs()) {
    part.inputs.push_back(input->type());
    list(ir::symbols_in(input->shape()));
  }
  for (const ir::Node* node : graph.nodes()) {
    if (node->op() == ir::Op::foreign || node->op() == ir::Op::fence)
      fail_damaged(node->origin, ": a part holds ", node->op(), ", which nothing runs");
    list(ir::symbols_in(*node));
  }
  for (const ir::Value* output : graph.outputs()) part.outputs.push_back(output->type());
  return part;
}

}  // namespace

ConstantKey key_of(const ir::Tensor& constant) {
  // Where an empty one lies is chance.
  return {constant.bytes().empty() ? nullptr : constant.bytes().data(), constant.dtype(), constant.size()};
}

std::vector<StoredWeight> dense_weights(std::span<const ir::Graph> graphs, const BytesOf& bytes_of) {
  std::vector<StoredWeight> weights;
  std::map<ConstantKey, size_t> positions;
  const auto note = [&](std::span<ir::Value* const> values, size_t part) {
    for (const ir::Value* value : values) {
      const ir::Tensor* tensor = value->constant();
      if (tensor == nullptr) continue;
      const auto [entry, added] = positions.try_emplace(key_of(*tensor), weights.size());
      if (added) {
        weights.push_back({entry->first,
                           {std::string(kDenseLayout), 0, tensor->dtype(), {tensor->size()}},
                           {bytes_of(*tensor), {part}}});
      }
      std::vector<size_t>& readers = weights[entry->second].saved.parts;
      if (readers.back() != part) readers.push_back(part);
    }
  };
  for (size_t part = 0; part < graphs.size(); ++part) {
    for (const ir::Node* node : graphs[part].nodes()) note(node->inputs(), part);
    note(graphs[part].outputs(), part);
  }
  return weights;
}

int64_t dense_bytes(const Packing& packing) {
  if (packing.layout != kDenseLayout) ir::fail_unknown("layout of weights", packing.layout);
  if (packing.panel != 0) fail_damaged("a dense weight has panels of ", packing.panel);
  return product(packing.shape) * size_of(packing.dtype);
}

SavedContext store_parts(std::span<const ir::Graph> graphs, std::span<const StoredWeight> weights) {
  ConstantTable table(weights);
  ir::Writer parts;
  for (const ir::Graph& graph : graphs)
    parts.graph(graph, [&](const ir::Value& value) { return table.number_of(*value.constant()); });

  ByteWriter code;
  code.number(kStoredPartsVersion);
  code.number(graphs.size());
  code.blob(table.bytes());
  code.blob(parts.bytes());
  return {code.take(), table.take_weights()};
}

StoredParts restore_parts(const LoadArguments& arguments, const PackedSize& packed_size) {
  return blaming_binary([&] {
    ByteReader code(arguments.code);
    if (const uint64_t version = code.number(); version != kStoredPartsVersion)
      ir::fail_unknown("version of compiled parts", cat(version));
    const size_t count = code.count();
    TableReader table(code.blob(), count, arguments, packed_size);
    ir::Reader in(code.blob());
    code.expect_end();

    StoredParts parts;
    while (parts.graphs.size() < count) {
      parts.graphs.push_back(in.graph([&](uint64_t number, DType dtype, ir::Ints shape) {
        return table.constant(number, dtype, std::move(shape));
      }));
      parts.interfaces.push_back(interface_of(parts.graphs.back()));
    }
    in.expect_end();
    parts.weights = table.take_weights();
    parts.saved.code.assign(arguments.code.begin(), arguments.code.end());
    for (const StoredWeight& weight : parts.weights) parts.saved.weights.push_back(weight.saved);
    return parts;
  });
}

}  // namespace sprat::backend
