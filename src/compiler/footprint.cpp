#include "compiler/footprint.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/signal.h"
#include "format/structure.h"
#include "ir/symbol_scope.h"
#include "runtime/stage_plan.h"

namespace sprat::compiler {
namespace {

using runtime::SlotId;

// A load makes graphs of the back ends' code, a run makes plans of those, and each thread has a stack. These
// two are fitted to what benchmarks/memory.py measures, with glibc on x86-64.
constexpr int64_t kHeapPerCodeByte = 53;
constexpr int64_t kBytesPerThread = 20 << 10;

// Follows a run through a method's stages, for as long as their sizes are known.
class FootprintWalk {
 public:
  FootprintWalk(const runtime::Program& program, const runtime::Method& method, int threads)
      : program_(program),
        method_(method),
        body_(method.body),
        threads_(threads),
        held_(body_.slots.size()) {}

  Footprint run(const std::map<std::string, ir::Ints>& shapes) && {
    bind_inputs(shapes);
    for (const runtime::Stage& stage : body_.stages) {
      if (!add_stage(stage)) break;
    }
    add_ports();
    for (const runtime::BackendContext& entry : program_.spec().contexts) add_context(*entry.context);
    result_.weights += program_.weight_bytes() - result_.whole_tables;
    result_.tables = std::min(result_.tables, result_.whole_tables);
    // The structure lies before the weights, padded to their alignment, and is mapped with them.
    result_.bookkeeping += format::kSectionAlignment + kBytesPerThread * threads_;
    return std::move(result_);
  }

 private:
  template <class... Parts>
  void leave_open(const Parts&... reason) {
    if (result_.why_more.empty()) result_.why_more = cat(reason...);
  }

  void bind_inputs(const std::map<std::string, ir::Ints>& shapes) {
    const std::vector<runtime::TensorSpec>& inputs = method_.signature.inputs();
    for (size_t i = 0; i < body_.inputs.size(); ++i) {
      const ir::Shape& shape = body_.slots[body_.inputs[i]].type.shape;
      const auto given = i < inputs.size() ? shapes.find(inputs[i].name) : shapes.end();
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        const std::optional<ir::Symbol> symbol = shape[axis].as_symbol();
        if (!symbol || sizes_.find(*symbol)) continue;
        if (given != shapes.end()) {
          sizes_.set(*symbol, given->second[axis]);
        } else if (i < inputs.size()) {
          leave_open("the input ", in_quotes(inputs[i].name), " has dynamic sizes");
        } else if (result_.why_more.empty() || is_state_blank_) {
          leave_open("the state ", in_quotes(method_.state_inputs[i - inputs.size()].name),
                     " has dynamic sizes, which are 0 here");
          is_state_blank_ = true;
          sizes_.set(*symbol, 0);
        }
      }
    }
  }

  bool are_known(const std::vector<ir::Symbol>& symbols) const {
    return std::ranges::all_of(symbols, [&](ir::Symbol symbol) { return sizes_.find(symbol).has_value(); });
  }

  // Whether the next can follow.
  bool add_stage(const runtime::Stage& stage) {
    if (!are_known(stage.symbols)) return false;
    runtime::StagePlan plan;
    try {
      plan = runtime::plan_stage(program_, body_, stage, sizes_, threads_);
    } catch (const Error& error) {
      // The inputs may be meant for a state that another method has filled.
      if (!is_state_blank_ || error.code() != ErrorCode::invalid_input) throw;
      return false;
    }
    for (const runtime::StagePlan::Result& result : plan.results) {
      const runtime::Slot& slot = body_.slots[result.slot];
      if (slot.stays_on_device || slot.home == runtime::Home::block) hold(result.slot, result.bytes);
    }
    result_.arena = std::max(result_.arena, held_on_host_ + plan.scratch_bytes);
    for (const runtime::PartCall& call : stage.calls) {
      const backend::Part& part = *program_.parts()[call.part].part;
      result_.tables += part.table_bytes(sizes_);
      result_.device_work = std::max(result_.device_work, held_on_device_ + part.device_bytes(sizes_));
    }
    if (stage.control && stage.control->op != ir::Op::random_key) {
      leave_open("the sizes or the work from ", stage.control->origin, " on depend on the data");
      return false;
    }
    if (stage.control) hold(stage.control->results[0], kAlignment);
    for (const SlotId id : stage.expiring) hold(id, 0);
    return true;
  }

  void hold(SlotId id, int64_t bytes) {
    bytes = round_up(bytes, kAlignment);
    (body_.slots[id].stays_on_device ? held_on_device_ : held_on_host_) += bytes - held_[id];
    held_[id] = bytes;
  }

  int64_t bytes_of(SlotId id) const {
    const ir::TensorType& type = body_.slots[id].type;
    if (!are_known(ir::symbols_in(type.shape))) return 0;
    return std::max<int64_t>(
        0, checked_multiply(product(ir::evaluate(type.shape, sizes_)), size_of(type.dtype)));
  }

  void add_ports() {
    const size_t inputs = method_.signature.inputs().size();
    const size_t outputs = method_.signature.outputs().size();
    for (size_t i = 0; i < body_.inputs.size(); ++i)
      (i < inputs ? result_.inputs : result_.state) += bytes_of(body_.inputs[i]);
    for (size_t i = 0; i < body_.outputs.size(); ++i) {
      (i < outputs ? result_.outputs : result_.state) += bytes_of(body_.outputs[i]);
      // New state lies beside the old, unless it begins with that.
      const std::optional<SlotId> start = body_.slots[body_.outputs[i]].extends;
      if (i >= outputs && start && std::ranges::count(std::span(body_.inputs).subspan(inputs), *start) > 0)
        result_.state -= std::min(bytes_of(*start), bytes_of(body_.outputs[i]));
    }
  }

  void add_context(const backend::Context& context) {
    result_.whole_tables += context.table_bytes();
    if (const std::optional<int64_t> bytes = context.device_weight_bytes()) {
      // Without sizes, no part has laid its weights out yet.
      result_.device_weights += *bytes > 0 ? *bytes : context.weight_bytes();
      result_.weights -= context.weight_bytes();
    }
    try {
      result_.bookkeeping += kHeapPerCodeByte * std::ssize(context.save().code);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unsupported) throw;
    }
  }

  const runtime::Program& program_;
  const runtime::Method& method_;
  const runtime::Routine& body_;
  int threads_;
  ir::Bindings sizes_;
  bool is_state_blank_ = false;
  /// By slot: the bytes that it holds outside its stage's scratch.
  std::vector<int64_t> held_;
  int64_t held_on_host_ = 0;
  int64_t held_on_device_ = 0;
  Footprint result_;
};

}  // namespace

int64_t Footprint::total() const {
  return weights + tables + arena + inputs + outputs + state + device_weights + device_work + bookkeeping;
}

Footprint footprint_of(const runtime::Program& program, const runtime::Method& method,
                       const std::map<std::string, ir::Ints>& shapes, int threads) {
  return FootprintWalk(program, method, threads).run(shapes);
}

}  // namespace sprat::compiler
