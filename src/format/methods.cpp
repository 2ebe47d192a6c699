#include "format/methods.h"

#include "base/signal.h"
#include "ir/serialize.h"

namespace sprat::format {
namespace {

using runtime::SlotId;

// How a stage ends. These are the format's own numbers.
enum class Ending : uint8_t { plain = 0, read_dims = 1, branch = 2, loop = 3, random_key = 4 };
constexpr size_t kEndings = 5;
// In the place of a port's element type, it says that a form comes first.
constexpr std::string_view kFormMark = "form";

// Each function of the writer has its namesake in the reader.
class MethodWriter {
 public:
  explicit MethodWriter(ir::Writer& out) : out_(out) {}

  void method(const runtime::Method& method) {
    out_.text(method.name);
    ports(method.signature.inputs());
    ports(method.signature.outputs());
    routine(method.body);
    if (!method.has_state()) return;
    state(method.state_inputs);
    state(method.state_outputs);
  }

 private:
  void list(const auto& items, const auto& write) {
    out_.number(items.size());
    for (const auto& item : items) write(item);
  }

  void ports(const std::vector<runtime::TensorSpec>& specs) {
    list(specs, [&](const runtime::TensorSpec& spec) {
      ensure(spec.dtype && spec.shape, "a compiled method leaves a type open");
      out_.text(spec.name);
      if (!spec.form.empty()) {
        out_.name(kFormMark);
        out_.text(spec.form);
      }
      out_.dtype(*spec.dtype);
      sizes(*spec.shape);
    });
  }

  void state(const std::vector<runtime::StateTensor>& tensors) {
    list(tensors, [&](const runtime::StateTensor& tensor) {
      out_.text(tensor.name);
      out_.dtype(tensor.dtype);
      sizes(tensor.sizes);
      out_.number(tensor.axis);
    });
  }

  void sizes(const std::vector<runtime::DeclaredSize>& declared) {
    list(declared, [&](const runtime::DeclaredSize& size) {
      const auto* name = std::get_if<std::string>(&size);
      out_.flag(name != nullptr);
      name ? out_.text(*name) : out_.number(std::get<int64_t>(size));
    });
  }

  void routine(const runtime::Routine& routine) {
    list(routine.slots, [&](const runtime::Slot& slot) {
      out_.text(slot.name);
      out_.type(slot.type);
      out_.origin(slot.origin);
    });
    slots(routine.inputs);
    sources(routine.input_sizes);
    list(routine.constants, [&](const runtime::Constant& constant) { out_.number(constant.slot); });
    list(routine.stages, [&](const runtime::Stage& item) { stage(item); });
    slots(routine.outputs);
  }

  void stage(const runtime::Stage& stage) {
    check_signal();
    symbols(stage.symbols);
    list(stage.requirements, [&](const ir::Requirement& requirement) { out_.requirement(requirement); });
    list(stage.size_lists, [&](const runtime::SizeList& sizes) {
      out_.number(sizes.result);
      out_.shape(sizes.values);
    });
    list(stage.calls, [&](const runtime::PartCall& call) {
      out_.number(call.part);
      slots(call.inputs);
      slots(call.outputs);
    });
    stage.control ? control(*stage.control) : out_.u8(static_cast<uint8_t>(Ending::plain));
  }

  void control(const runtime::Control& control) {
    const Ending ending = control.op == ir::Op::read_dims    ? Ending::read_dims
                          : control.op == ir::Op::random_key ? Ending::random_key
                          : control.op == ir::Op::branch     ? Ending::branch
                                                             : Ending::loop;
    out_.u8(static_cast<uint8_t>(ending));
    out_.origin(control.origin);
    slots(control.operands);
    if (ending == Ending::read_dims) return symbols(control.symbols);
    slots(control.results);
    if (ending == Ending::random_key) return;
    sources(control.result_sizes);
    if (ending == Ending::loop) out_.number(control.carried);
    for (const runtime::Routine& region : control.regions) routine(region);
  }

  void slots(const std::vector<SlotId>& ids) {
    list(ids, [&](SlotId id) { out_.number(id); });
  }

  void symbols(const std::vector<ir::Symbol>& symbols) {
    list(symbols, [&](ir::Symbol symbol) { out_.symbol(symbol); });
  }

  void sources(const std::vector<runtime::SizeSource>& sources) {
    list(sources, [&](const runtime::SizeSource& source) {
      out_.symbol(source.symbol);
      out_.number(source.slot);
      out_.number(source.axis);
    });
  }

  ir::Writer& out_;
};

// The items of a braced list are evaluated in order, so one may read several fields.
class RoutineReader {
 public:
  RoutineReader(ir::Reader& in, size_t part_count, int depth)
      : in_(in), part_count_(part_count), depth_(depth) {}

  runtime::Method method() {
    std::string name(in_.text());
    runtime::Method method = {std::move(name), runtime::Signature{ports(), ports()}, routine()};
    if (in_.remaining() == 0) return method;
    method.state_inputs = state();
    method.state_outputs = state();
    return method;
  }

 private:
  // Nothing is reserved, since an item is far larger than its bytes and lists nest.
  template <class Read>
  std::vector<std::invoke_result_t<Read>> list(const Read& read) {
    std::vector<std::invoke_result_t<Read>> items;
    for (size_t left = in_.count(); left > 0; --left) items.push_back(read());
    return items;
  }

  std::vector<runtime::TensorSpec> ports() {
    return list([&] {
      runtime::TensorSpec spec{std::string(in_.text())};
      std::string_view type = in_.name();
      if (type == kFormMark) {
        spec.form = in_.text();
        type = in_.name();
      }
      spec.dtype = dtype_named(type);
      if (!spec.dtype) ir::fail_unknown("element type", type);
      spec.shape = sizes();
      return spec;
    });
  }

  std::vector<runtime::StateTensor> state() {
    return list([&] {
      return runtime::StateTensor{std::string(in_.text()), in_.dtype(), sizes(), in_.number()};
    });
  }

  std::vector<runtime::DeclaredSize> sizes() {
    return list([&] {
      return in_.flag() ? runtime::DeclaredSize(std::string(in_.text())) : runtime::DeclaredSize(in_.size());
    });
  }

  runtime::Routine routine() {
    runtime::Routine routine;
    routine.slots = list([&] { return runtime::Slot{std::string(in_.text()), in_.type(), in_.origin()}; });
    slot_count_ = routine.slots.size();
    routine.inputs = slots();
    routine.input_sizes = sources();
    routine.constants = list([&] { return runtime::Constant{slot(), {DType::u8, {0}, nullptr, {}}}; });
    routine.stages = list([&] { return stage(); });
    routine.outputs = slots();
    return routine;
  }

  runtime::Stage stage() {
    check_signal();
    runtime::Stage stage;
    stage.symbols = symbols();
    stage.requirements = list([&] { return in_.requirement(); });
    stage.size_lists = list([&] { return runtime::SizeList{slot(), in_.shape()}; });
    stage.calls = list([&] { return runtime::PartCall{in_.index(part_count_, "part"), slots(), slots()}; });
    const auto ending = static_cast<Ending>(in_.index(kEndings, "ending of a stage"));
    if (ending != Ending::plain) stage.control = control(ending);
    return stage;
  }

  runtime::Control control(Ending ending) {
    runtime::Control control;
    control.origin = in_.origin();
    control.operands = slots();
    if (ending == Ending::read_dims) {
      control.symbols = symbols();
      return control;
    }
    control.results = slots();
    if (ending == Ending::random_key) {
      control.op = ir::Op::random_key;
      return control;
    }
    control.op = ending == Ending::loop ? ir::Op::loop : ir::Op::branch;
    control.result_sizes = sources();
    if (ending == Ending::loop) control.carried = in_.number();
    if (depth_ == ir::kMaxRegionDepth) fail_damaged("regions nest more than ", depth_, " deep");
    for (int left = ending == Ending::loop ? 1 : 2; left > 0; --left) {
      control.regions.push_back(RoutineReader(in_, part_count_, depth_ + 1).routine());
    }
    return control;
  }

  SlotId slot() { return in_.index(slot_count_, "slot"); }

  std::vector<SlotId> slots() {
    return list([&] { return slot(); });
  }

  std::vector<ir::Symbol> symbols() {
    return list([&] { return in_.symbol(); });
  }

  std::vector<runtime::SizeSource> sources() {
    return list([&] { return runtime::SizeSource{in_.symbol(), slot(), in_.number()}; });
  }

  ir::Reader& in_;
  size_t part_count_;
  int depth_;
  size_t slot_count_ = 0;
};

}  // namespace

std::vector<std::byte> write_method(const runtime::Method& method) {
  ir::Writer out;
  MethodWriter(out).method(method);
  return out.take();
}

runtime::Method read_method(std::span<const std::byte> bytes, size_t part_count) {
  ir::Reader in(bytes);
  runtime::Method method = RoutineReader(in, part_count, 0).method();
  in.expect_end();
  return method;
}

}  // namespace sprat::format
