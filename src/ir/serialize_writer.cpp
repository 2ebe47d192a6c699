#include <algorithm>
#include <bit>

#include "ir/attribute_fields.h"
#include "ir/dim_expression.h"
#include "ir/serialize.h"
#include "ir/serialize_names.h"

namespace sprat::ir {
namespace {

struct FieldWriter {
  Writer& out;

  void operator()(const bool* value) const { out.flag(*value); }
  void operator()(const int64_t* value) const { out.integer(*value); }
  void operator()(const float* value) const { out.f32(*value); }
  void operator()(const DType* value) const { out.dtype(*value); }
  void operator()(Choice choice) const { out.name(choice.names[*choice.index]); }
  void operator()(const std::string* value) const { out.name(*value); }
  void operator()(const std::vector<float>* values) const {
    out.number(values->size());
    for (const float value : *values) out.f32(value);
  }
  void operator()(const Ints* values) const { out.ints(*values); }
  void operator()(const Shape* shape) const { out.shape(*shape); }
  void operator()(const std::vector<Shape>* shapes) const {
    out.number(shapes->size());
    for (const Shape& shape : *shapes) out.shape(shape);
  }
};

bool hold_the_same(const Field& a, const Field& b) {
  return std::visit(
      [&]<class Place>(Place left) {
        const Place right = std::get<Place>(b.place);
        if constexpr (std::is_same_v<Place, Choice>) {
          return *left.index == *right.index;
        } else if constexpr (std::is_same_v<Place, float*>) {
          return std::bit_cast<uint32_t>(*left) == std::bit_cast<uint32_t>(*right);
        } else {
          return *left == *right;
        }
      },
      a.place);
}

/// In the order in which they are first read.
std::vector<const Value*> constants_read_by(const Graph& graph, std::span<Node* const> nodes) {
  std::vector<const Value*> constants;
  std::vector<bool> listed(graph.value_id_limit());
  const auto list = [&](std::span<Value* const> values) {
    for (const Value* value : values) {
      if (value->constant() == nullptr || listed[value->id()]) continue;
      listed[value->id()] = true;
      constants.push_back(value);
    }
  };
  for (const Node* node : nodes) list(node->inputs());
  list(graph.outputs());
  return constants;
}

}  // namespace

void Writer::name(std::string_view name) {
  if (const auto known = names_.find(name); known != names_.end()) return number(known->second + 1);
  number(0);
  text(name);
  if (name.size() <= kLongestSharedName) names_.emplace(name, names_.size());
}

void Writer::ints(std::span<const int64_t> values) {
  number(values.size());
  for (const int64_t value : values) integer(value);
}

void Writer::symbol(Symbol symbol) {
  if (symbol.id >= kMaxSavedSymbols) {
    fail(ErrorCode::unsupported, "the model has more than ", kMaxSavedSymbols,
         " sizes that only a run can tell; give its inputs fixed sizes");
  }
  number(static_cast<uint64_t>(symbol.id) * 2 + (symbol.is_size ? 0 : 1));
}

void Writer::define_atoms(const Dim& dim) {
  for (const Term& term : DimAlgebra::terms(dim)) {
    for (const AtomRef& atom : term.factors) {
      if (atoms_.contains(atom.get())) continue;
      for (const Dim& operand : atom->operands) define_atoms(operand);
      number(0);
      name(kAtomKindNames.at(static_cast<size_t>(atom->kind)));
      if (atom->kind == AtomKind::symbol) {
        symbol(atom->symbol);
      } else {
        number(atom->operands.size());
        for (const Dim& operand : atom->operands) polynomial(operand);
      }
      atoms_.emplace(atom.get(), atoms_.size());
    }
  }
}

void Writer::polynomial(const Dim& dim) {
  number(DimAlgebra::terms(dim).size() + 1);
  integer(DimAlgebra::offset(dim));
  for (const Term& term : DimAlgebra::terms(dim)) {
    integer(term.coefficient);
    number(term.factors.size());
    for (const AtomRef& factor : term.factors) number(atoms_.at(factor.get()));
  }
}

void Writer::dim(const Dim& dim) {
  const size_t known = atoms_.size();
  define_atoms(dim);
  if (atoms_.size() > known) written_.push_back(dim);
  polynomial(dim);
}

void Writer::shape(std::span<const Dim> shape) {
  number(shape.size());
  for (const Dim& size : shape) dim(size);
}

void Writer::type(const TensorType& type) {
  dtype(type.dtype);
  shape(type.shape);
}

void Writer::origin(const Origin& origin) {
  const std::vector<SourceNode> sources = origin.sources();
  number(sources.size());
  for (const SourceNode& source : sources) {
    const auto [entry, added] =
        sources_.try_emplace(cat(source.op_type.size(), ' ', source.op_type, source.name), sources_.size());
    number(added ? 0 : entry->second + 1);
    if (!added) continue;
    name(source.op_type);
    text(source.name);
  }
}

void Writer::requirement(const Requirement& requirement) {
  name(to_string(requirement.relation));
  dim(requirement.left);
  dim(requirement.right);
  name(requirement.complaint);
  origin(requirement.origin);
}

void Writer::elements(const Tensor& tensor) {
  if (tensor.dtype() != DType::boolean) return raw(tensor.bytes());
  for (const std::byte element : tensor.bytes()) flag(element != std::byte{0});
}

void Writer::tensor(const Tensor& tensor) {
  dtype(tensor.dtype());
  ints(tensor.shape());
  elements(tensor);
}

void Writer::operation(Op op, const Attributes& attributes) {
  name(to_string(op));
  // Fields at their defaults are left out, so that a release from before a field still reads the file.
  Attributes defaults = default_attributes(op);
  const std::vector<Field> usual = fields_of(defaults);
  const std::vector<Field> fields = fields_of(const_cast<Attributes&>(attributes));  // Only read.
  std::vector<const Field*> changed;
  for (size_t i = 0; i < fields.size(); ++i) {
    if (!hold_the_same(fields[i], usual.at(i))) changed.push_back(&fields[i]);
  }
  number(changed.size());
  for (const Field* field : changed) {
    name(field->name);
    std::visit(FieldWriter{*this}, field->place);
  }
}

void Writer::graph(const Graph& graph, const Refer& refer) {
  std::vector<size_t> positions(graph.value_id_limit());
  size_t defined = 0;
  const auto operands = [&](std::span<Value* const> values) {
    number(values.size());
    for (const Value* value : values) number(positions[value->id()]);
  };

  number(graph.inputs().size());
  for (const Value* input : graph.inputs()) {
    type(input->type());
    positions[input->id()] = defined++;
  }

  const std::vector<Node*> nodes = graph.nodes();
  const std::vector<const Value*> constants = constants_read_by(graph, nodes);
  number(constants.size());
  for (const Value* constant : constants) {
    const std::optional<uint64_t> reference = refer(*constant);
    dtype(constant->dtype());
    ints(constant->constant()->shape());
    number(reference ? *reference + 1 : 0);
    if (!reference) elements(*constant->constant());
    positions[constant->id()] = defined++;
  }

  number(nodes.size());
  for (const Node* node : nodes) {
    ensure(!belongs_to_runtime(node->op()), "a graph to be saved holds an operator of the runtime");
    operation(node->op(), node->attributes());
    operands(node->inputs());
    origin(node->origin);
    positions[node->output()->id()] = defined++;
  }
  operands(graph.outputs());
}

}  // namespace sprat::ir
