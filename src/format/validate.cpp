#include "format/validate.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "base/arithmetic.h"
#include "base/signal.h"
#include "ir/symbol_scope.h"
#include "runtime/state.h"

namespace sprat::format {
namespace {

using runtime::Routine;
using runtime::SlotId;

template <class... Parts>
void insist(bool holds, const Parts&... cause) {
  if (!holds) fail_damaged(cause...);
}

void check_within(const ir::SymbolScope& scope, std::span<const ir::Symbol> symbols) {
  if (const std::optional<ir::Symbol> symbol = scope.first_undefined(symbols)) {
    fail_damaged("the size ", ir::Dim(*symbol), " is read where it is not known");
  }
}

// A plan is kept by the values of these alone, so it may depend on no others.
ir::SymbolScope scope_of(const runtime::Stage& stage) {
  ir::SymbolScope scope;
  for (const ir::Symbol symbol : stage.symbols) scope.define(symbol);
  return scope;
}

// A run compares the sizes, wherever a tensor passes into or out of a region.
void check_alike(const ir::TensorType& given, DType dtype, int64_t rank) {
  insist(given.dtype == dtype && given.rank() == rank, "a value is ", given, " where ", dtype, " of rank ",
         rank, " is needed");
}

void check_alike(const ir::TensorType& given, const ir::TensorType& wanted) {
  check_alike(given, wanted.dtype, wanted.rank());
}

// Follows a run through one routine. So that a tensor's shape stays what its slot's type says, no symbol
// may be bound again while it is in scope.
class RoutineChecker {
 public:
  RoutineChecker(const Routine& routine, ir::SymbolScope& scope)
      : routine_(routine), scope_(scope), defined_(routine.slots.size()) {}

  void run() {
    const size_t outer = scope_.mark();
    receive(routine_.inputs, routine_.input_sizes);
    for (const runtime::Constant& constant : routine_.constants) define(constant.slot);
    insist(!routine_.stages.empty(), "a routine has no stage");
    for (const runtime::Stage& stage : routine_.stages) {
      check_signal();
      check_work(stage);
      if (stage.control) check_control(*stage.control);
    }
    read(routine_.outputs);
    insist(std::ranges::count(defined_, false) == 0, "a slot is never filled");
    scope_.rewind(outer);
  }

 private:
  const ir::TensorType& type(SlotId id) const { return routine_.slots[id].type; }

  void define(SlotId id) {
    insist(!defined_[id], "slot ", id, " is filled twice");
    defined_[id] = true;
  }

  void read(std::span<const SlotId> ids) const {
    for (const SlotId id : ids) insist(defined_[id], "slot ", id, " is read before it is filled");
  }

  void bind(ir::Symbol symbol) {
    insist(!scope_.defines(symbol), "symbol ", symbol.id, " is bound twice");
    scope_.define(symbol);
  }

  // Tensors from outside, some of whose sizes bind symbols.
  void receive(std::span<const SlotId> ids, std::span<const runtime::SizeSource> sources) {
    const std::unordered_set<SlotId> received(ids.begin(), ids.end());
    for (const auto& [symbol, slot, axis] : sources) {
      const ir::Shape& shape = type(slot).shape;
      insist(received.contains(slot) && axis < shape.size() && shape[axis].as_symbol() == symbol, "symbol ",
             symbol.id, " is bound from an axis that does not have it");
      bind(symbol);
    }
    for (const SlotId id : ids) {
      define(id);
      check_within(scope_, ir::symbols_in(type(id).shape));
    }
  }

  void check_work(const runtime::Stage& stage) {
    check_within(scope_, stage.symbols);
    const ir::SymbolScope known = scope_of(stage);
    for (const ir::Requirement& requirement : stage.requirements) {
      check_within(known, ir::symbols_in(requirement));
    }
    for (const auto& [result, values] : stage.size_lists) {
      const ir::TensorType& list = type(result);
      insist(list.dtype == DType::i64 && ir::is_static(list.shape) &&
                 product(ir::to_ints(list.shape)) == std::ssize(values),
             "there are ", values.size(), " sizes for ", list);
      for (const ir::Dim& value : values) check_within(known, ir::symbols_in({&value, 1}));
      define(result);
    }
    for (const runtime::PartCall& call : stage.calls) {
      read(call.inputs);
      for (const SlotId id : call.inputs) check_within(known, ir::symbols_in(type(id).shape));
      for (const SlotId id : call.outputs) {
        check_within(known, ir::symbols_in(type(id).shape));
        define(id);
      }
    }
  }

  void check_control(const runtime::Control& control) {
    read(control.operands);
    if (control.op == ir::Op::read_dims) {
      insist(control.operands.size() == 1 && type(control.operands[0]).dtype == DType::i64,
             "sizes must be read from one tensor of int64");
      for (const ir::Symbol symbol : control.symbols) bind(symbol);
      return;
    }
    if (control.op == ir::Op::random_key) {
      insist(control.results.size() == 1 && type(control.results[0]) == ir::TensorType{DType::i64, {2}},
             "a random key must be two int64");
    }
    for (const Routine& region : control.regions) {
      RoutineChecker(region, scope_).run();
      control.op == ir::Op::loop ? check_loop(control, region) : check_branch(control, region);
    }
    receive(control.results, control.result_sizes);
  }

  void check_branch(const runtime::Control& control, const Routine& region) const {
    insist(control.operands.size() == region.inputs.size() + 1 &&
               control.results.size() == region.outputs.size(),
           "a branch and its region disagree on how many values pass between them");
    check_alike(type(control.operands[0]), DType::boolean, 0);
    for (size_t i = 0; i < region.inputs.size(); ++i) {
      check_alike(type(control.operands[i + 1]), region.slots[region.inputs[i]].type);
    }
    for (size_t i = 0; i < region.outputs.size(); ++i) {
      check_alike(region.slots[region.outputs[i]].type, type(control.results[i]));
    }
  }

  void check_loop(const runtime::Control& control, const Routine& body) const {
    insist(control.operands.size() == body.inputs.size() + 1 &&
               body.outputs.size() == control.results.size() + 1 && control.carried < body.inputs.size() &&
               control.carried < body.outputs.size(),
           "a loop and its body disagree on how many values pass between them");
    const auto input = [&](size_t i) -> const ir::TensorType& { return body.slots[body.inputs[i]].type; };
    const auto output = [&](size_t i) -> const ir::TensorType& { return body.slots[body.outputs[i]].type; };
    check_alike(type(control.operands[0]), DType::i64, 0);
    check_alike(type(control.operands[1]), DType::boolean, 0);
    check_alike(input(0), DType::i64, 0);
    check_alike(output(0), DType::boolean, 0);
    for (size_t i = 1; i < body.inputs.size(); ++i) check_alike(type(control.operands[i + 1]), input(i));
    for (size_t i = 1; i < body.outputs.size(); ++i) {
      const bool is_carried = i <= control.carried;
      if (is_carried) check_alike(output(i), input(i));
      check_alike(type(control.results[i - 1]), output(i).dtype, output(i).rank() + (is_carried ? 0 : 1));
    }
  }

  const Routine& routine_;
  ir::SymbolScope& scope_;
  std::vector<bool> defined_;
};

void check_ports(std::vector<runtime::TensorSpec> specs, std::span<const runtime::StateTensor> state,
                 std::span<const SlotId> ids, const Routine& body) {
  for (const auto& [name, dtype, sizes, axis] : state) {
    insist(axis == 0 || axis < sizes.size(), "state ", in_quotes(name), " has no axis ", axis);
    specs.push_back({name, dtype, sizes});
  }
  const auto agree = [](const runtime::DeclaredSize& declared, const ir::Dim& size) {
    const int64_t* fixed = std::get_if<int64_t>(&declared);
    return fixed ? size == *fixed : !size.is_constant();
  };
  insist(specs.size() == ids.size(), "a signature lists ", specs.size(), " values for ", ids.size());
  for (size_t i = 0; i < ids.size(); ++i) {
    const ir::TensorType& type = body.slots[ids[i]].type;
    if (specs[i].dtype != type.dtype || !std::ranges::equal(*specs[i].shape, type.shape, agree)) {
      fail_damaged(in_quotes(specs[i].name), " is ", type, ", and its signature says otherwise");
    }
  }
}

void check_elements(const Elements& elements, const ir::TensorType& type, const Store& store) {
  const int64_t bytes = elements.weight ? store.weights[*elements.weight].size : std::ssize(elements.bytes);
  insist(ir::is_static(type.shape) && product(ir::to_ints(type.shape)) * size_of(type.dtype) == bytes,
         "there are ", bytes, " bytes for a constant of ", type);
  const auto is_truth = [](std::byte element) { return element <= std::byte{1}; };
  insist(type.dtype != DType::boolean || std::ranges::all_of(elements.bytes, is_truth),
         "a boolean is neither 0 nor 1");
}

void link_call(runtime::PartCall& call, const backend::PartInterface& part, const Routine& routine,
               const ir::SymbolScope& known) {
  const auto match = [&](std::span<const SlotId> ids, std::span<const ir::TensorType> types) {
    insist(ids.size() == types.size(), "part ", call.part, " has ", types.size(), " values for its call's ",
           ids.size());
    for (size_t i = 0; i < ids.size(); ++i) {
      const runtime::Slot& slot = routine.slots[ids[i]];
      check_alike(slot.type, types[i]);
      for (size_t axis = 0; axis < types[i].shape.size(); ++axis) {
        const ir::Dim& ours = slot.type.shape[axis];
        const ir::Dim& theirs = types[i].shape[axis];
        if (ours == theirs) continue;
        insist(!ours.is_constant() || !theirs.is_constant(), "part ", call.part, " has ", types[i],
               " for its call's ", slot.type);
        // A part's sizes were inferred again, and so may be another spelling of the same.
        call.conditions.push_back({ir::Relation::equal, ours, theirs,
                                   "the binary is damaged: a size is {} in a call and {} in its part",
                                   slot.origin});
      }
    }
  };
  call.conditions = part.requirements;
  match(call.inputs, part.inputs);
  match(call.outputs, part.outputs);
  check_within(known, part.symbols);
  for (const ir::Requirement& condition : call.conditions) check_within(known, ir::symbols_in(condition));
}

}  // namespace

void validate(const Structure& structure) {
  insist(!structure.methods.empty(), "it has no method");
  for (const size_t home : structure.homes) insist(home < structure.contexts.size(), "a part has no context");

  std::set<std::string_view> names;
  std::vector<size_t> calls(structure.homes.size());
  size_t constants = 0;
  for (const auto& [name, signature, body, state_inputs, state_outputs] : structure.methods) {
    insist(!name.empty() && names.insert(name).second, "a method's name is empty, or another's too");
    check_ports(signature.inputs(), state_inputs, body.inputs, body);
    check_ports(signature.outputs(), state_outputs, body.outputs, body);
    ir::SymbolScope scope;
    RoutineChecker(body, scope).run();

    for_each_routine(body, [&](const Routine& routine) {
      for (const runtime::Constant& constant : routine.constants) {
        insist(constants < structure.constants.size(), "a constant has no elements");
        check_elements(structure.constants[constants++], routine.slots[constant.slot].type,
                       structure.constant_store);
      }
      for (const runtime::Stage& stage : routine.stages) {
        for (const runtime::PartCall& call : stage.calls) ++calls[call.part];
      }
    });
  }
  runtime::state_tensors(structure.methods);
  insist(constants == structure.constants.size(), "there are elements for no constant");
  insist(std::ranges::count(calls, size_t{1}) == std::ssize(calls), "a part has no call, or several");
}

void link_calls(Routine& body, std::span<const backend::PartInterface* const> parts) {
  for_each_routine(body, [&](Routine& routine) {
    for (runtime::Stage& stage : routine.stages) {
      check_signal();
      const ir::SymbolScope known = scope_of(stage);
      for (runtime::PartCall& call : stage.calls) link_call(call, *parts[call.part], routine, known);
    }
  });
}

}  // namespace sprat::format
