#include "onnx/export/size_writer.h"

#include <algorithm>

#include "ir/dim_expression.h"
#include "onnx/export/graph_writer.h"
#include "onnx/region.h"

namespace sprat::onnx {
namespace {

ir::Dim product_of_atoms(int64_t coefficient, std::span<const ir::AtomRef> factors) {
  return ir::DimAlgebra::sum({{coefficient, {factors.begin(), factors.end()}}}, 0);
}

}  // namespace

template <class Map>
const typename Map::mapped_type* SizeWriter::find(Map SizeWriter::*map,
                                                  const typename Map::key_type& key) const {
  for (const SizeWriter* scope = this; scope; scope = scope->outer_) {
    if (const auto found = (scope->*map).find(key); found != (scope->*map).end()) return &found->second;
  }
  return nullptr;
}

void SizeWriter::offer_shape(const std::string& tensor, const ir::Shape& shape) {
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (!shape[axis].as_symbol() || find(&SizeWriter::axes_, shape[axis])) continue;
    axes_[shape[axis]] = {tensor, axis, std::ssize(shape)};
  }
}

void SizeWriter::offer_sizes_from_data(const std::string& tensor, const ir::Shape& shape) {
  const auto is_listed = [&](ir::Symbol symbol) { return find(&SizeWriter::entries_, ir::Dim(symbol)); };
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (std::ranges::none_of(symbols_of(shape[axis]), is_listed)) continue;
    axes_.try_emplace(shape[axis], Place{tensor, axis, std::ssize(shape)});
  }
}

void SizeWriter::offer_list(const std::string& list, std::span<const ir::Dim> symbols) {
  for (int64_t i = 0; i < std::ssize(symbols); ++i) entries_[symbols[i]] = {list, i, std::ssize(symbols)};
}

std::string SizeWriter::list(std::span<const ir::Dim> sizes) {
  if (ir::is_static(sizes)) return graph_.integers(ir::to_ints(sizes));
  std::vector<std::string> parts;
  for (const ir::Dim& size : sizes) parts.push_back(one(size));
  if (parts.size() == 1) return parts[0];
  if (const std::string* known = find(&SizeWriter::lists_, parts)) return *known;
  return lists_[parts] = graph_.add_step("Concat", parts, {DType::i64, {std::ssize(parts)}}, {{"axis", 0}});
}

std::string SizeWriter::one(const ir::Dim& size) {
  if (size.is_constant()) return graph_.integers({size.value()});
  if (const std::string* known = find(&SizeWriter::computed_, size)) return *known;
  return computed_[size] = compute(size);
}

std::string SizeWriter::compute(const ir::Dim& size) {
  const auto pick = [&](const std::string& list, const Place& place) {
    return place.count == 1 ? list : combine("Gather", {list, one(place.index)});
  };
  if (const Place* axis = find(&SizeWriter::axes_, size)) {
    if (const std::string* shape = find(&SizeWriter::shapes_, axis->tensor)) return pick(*shape, *axis);
    return pick(shapes_[axis->tensor] = graph_.add_step("Shape", {axis->tensor}, {DType::i64, {axis->count}}),
                *axis);
  }
  if (const Place* entry = find(&SizeWriter::entries_, size)) return pick(entry->tensor, *entry);
  const ir::Atom* atom = ir::as_atom(size);
  return atom ? compute_atom(*atom) : compute_sum(size);
}

std::string SizeWriter::compute_sum(const ir::Dim& size) {
  if (const int64_t offset = ir::DimAlgebra::offset(size); offset != 0) {
    return combine("Add", {one(ir::DimAlgebra::with_offset(size, 0)), one(offset)});
  }
  const std::span<const ir::Term> terms = ir::DimAlgebra::terms(size);
  const bool is_sum = terms.size() > 1;
  std::vector<ir::Dim> operands;
  if (is_sum) {
    for (const ir::Term& term : terms) operands.push_back(product_of_atoms(term.coefficient, term.factors));
  } else if (terms[0].coefficient != 1) {
    operands = {product_of_atoms(1, terms[0].factors), terms[0].coefficient};
  } else {
    for (const ir::AtomRef& factor : terms[0].factors) operands.push_back(product_of_atoms(1, {&factor, 1}));
  }
  std::string result = one(operands[0]);
  for (const ir::Dim& next : std::span(operands).subspan(1)) {
    result = combine(is_sum ? "Add" : "Mul", {result, one(next)});
  }
  return result;
}

std::string SizeWriter::compute_atom(const ir::Atom& atom) {
  const std::vector<ir::Dim>& operands = atom.operands;
  std::vector<std::string> names;
  names.reserve(operands.size());
  for (const ir::Dim& operand : operands) names.push_back(one(operand));
  switch (atom.kind) {
    case ir::AtomKind::group: return names[0];
    case ir::AtomKind::min: return combine("Min", names);
    case ir::AtomKind::max: return combine("Max", names);
    case ir::AtomKind::floor_mod: return combine("Mod", names);
    case ir::AtomKind::floor_div:
      // Div truncates.
      if (!ir::provably_at_most(0, operands[0]) || !ir::provably_at_most(0, operands[1])) {
        names[0] = combine("Sub", {names[0], combine("Mod", names)});
      }
      return combine("Div", names);
    case ir::AtomKind::broadcast:
      for (const std::string& next : std::span(names).subspan(1)) {
        const std::string is_one = graph_.add_step("Equal", {names[0], one(1)}, {DType::boolean, {1}});
        names[0] = combine("Where", {is_one, next, names[0]});
      }
      return names[0];
    case ir::AtomKind::symbol: break;
  }
  internal_error(cat(ir::Dim(atom.symbol), " is read before it is bound"));
}

std::string SizeWriter::combine(const std::string& op_type, std::vector<std::string> inputs) {
  return graph_.add_step(op_type, std::move(inputs), {DType::i64, {1}});
}

}  // namespace sprat::onnx
