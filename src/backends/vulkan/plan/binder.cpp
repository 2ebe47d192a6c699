#include "backends/vulkan/plan/binder.h"

#include <algorithm>
#include <bit>

namespace sprat::vulkan {
namespace {

using Kind = Place::Kind;

static_assert(code::kBool == static_cast<uint32_t>(DType::boolean) &&
              code::kI8 == static_cast<uint32_t>(DType::i8));

int64_t stride_of(const View& view, int64_t axis) {
  return view.size() == 0 || view.shape[axis] == 1 ? 0 : view.strides[axis];
}

}  // namespace

Words& Words::integer(int64_t value) {
  if (!std::in_range<int32_t>(value)) {
    fail(ErrorCode::unsupported, "a size or stride is ", value,
         ", and Vulkan's kernels count in 32 bits; pin the node to the CPU");
  }
  return bits(static_cast<uint32_t>(value));
}

Words& Words::integers(std::span<const int64_t> values) {
  for (const int64_t value : values) integer(value);
  return *this;
}

Words& Words::real(float value) { return bits(std::bit_cast<uint32_t>(value)); }
Words& Words::wide(uint64_t value) {
  return bits(static_cast<uint32_t>(value)).bits(static_cast<uint32_t>(value >> 32));
}

Words& Words::bits(uint32_t value) {
  words_.push_back(value);
  return *this;
}

View absent(const Ints& shape) { return {.shape = shape, .strides = Ints(shape.size())}; }

bool is_aligned(const View& view, bool ragged) {
  if (view.size() == 0 || size_of(view.dtype) > 4 || view.offset % 4 != 0 ||
      (view.shape.back() % 4 != 0 && !ragged))
    return false;
  for (int64_t axis = 0; axis + 1 < view.rank(); ++axis) {
    if (stride_of(view, axis) % 4 != 0) return false;
  }
  return view.strides.back() == 1;
}

Binder::Binder(const ir::Graph& graph, const ir::Bindings& sizes, const Traits& traits, Weights& weights,
               backend::Precision precision)
    : graph_(graph),
      sizes_(sizes),
      traits_(traits),
      weights_(weights),
      precision_(precision),
      views_(graph.value_id_limit()) {
  if (traits.storage_buffers < int64_t{kOperandSlots}) plan_.slots = kFewestSlots;
  for (const ir::Value* input : graph.inputs()) {
    define(input, add_place({Kind::input, std::ssize(plan_.input_bytes)}, shape(input), input->dtype()));
    plan_.input_bytes.push_back(plan_.places.back().bytes);
  }
}

View Binder::add_place(Place place, const Ints& shape, DType dtype) {
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; })) {
    fail(ErrorCode::invalid_input, "its result would have the shape [", join(shape), "]");
  }
  place.bytes = checked_multiply(product(shape), size_of(dtype));
  if (place.kind == Kind::temporary && place.bytes > traits_.memory_cap) {
    fail(ErrorCode::out_of_memory, "it needs ", place.bytes,
         " bytes of the GPU for one tensor, but the cap is ", traits_.memory_cap,
         "; use smaller inputs, or raise it with vulkan:memory_cap=BYTES");
  }
  plan_.places.push_back(place);
  lifetimes_.emplace_back();
  return {std::ssize(plan_.places) - 1, 0, dtype, shape, backend::dense_strides(shape)};
}

View Binder::view(const ir::Value* value) {
  std::optional<View>& known = views_[value->id()];
  if (known) return *known;
  ensure(value->constant() != nullptr, "a value is read before its step");
  known = add_place({Kind::constant}, value->constant()->shape(), value->dtype());
  constants_.emplace(known->buffer, *value->constant());
  return *known;
}

void Binder::begin_step(ir::Origin origin, const ir::Dim& flops) {
  origin_ = std::move(origin);
  flops_ = flops.evaluate(sizes_);
  first_step_ = plan_.steps.size();
}

View Binder::allocate(const Ints& shape, DType dtype) { return add_place({Kind::temporary}, shape, dtype); }
View Binder::counting(int64_t size) { return add_place({Kind::counting}, {size}, DType::i32); }

DType Binder::storage_for(const ir::Value* value) const {
  const bool is_output =
      std::ranges::any_of(value->uses(), [](const ir::Use& use) { return use.node == nullptr; });
  // Anything but whole quads would be stored an element at a time.
  const bool suits = prefers_halves() && value->dtype() == DType::f32 && !is_output && value->rank() > 1 &&
                     shape(value).back() % 4 == 0;
  return suits ? DType::f16 : value->dtype();
}

View Binder::fault(std::optional<int64_t> axis, int64_t axis_size) {
  plan_.faults.push_back({origin_, axis, axis_size});
  return add_place({Kind::faults, std::ssize(plan_.faults) - 1}, {1, 1, 1, 1, 4}, DType::u32);
}

bool Binder::is_constant(const View& view) const { return constants_.contains(view.buffer); }

View Binder::as_weight(const View& view, const Ints& strides, DType dtype, int64_t elements) {
  View from = view;
  from.buffer = 0;
  const auto [block, offset] =
      weights_.place(constants_.at(view.buffer), {from, strides, dtype, elements * size_of(dtype)});
  if (!block_places_.contains(block))
    block_places_[block] = add_place({Kind::weights, static_cast<int64_t>(block)}, {}, dtype).buffer;
  return {block_places_[block], offset / size_of(dtype), dtype, view.shape, strides};
}

View Binder::on_device(View view) {
  if (!is_constant(view) || view.size() == 0) return view;
  const int64_t bytes = plan_.places[view.buffer].bytes;
  const View whole = as_weight({view.buffer, 0, DType::u8, {bytes}, {1}}, {1}, DType::u8, bytes);
  view.buffer = whole.buffer;
  view.offset += whole.offset / size_of(view.dtype);
  return view;
}

// One binding for all of these that have elements, which lie in one place.
Command::Binding Binder::binding_of(std::span<const View> views) {
  Command::Binding binding;
  int64_t limit = 0;
  for (const View& view : views) {
    const auto [begin, end] = byte_span(view);
    if (begin == end || plan_.places[view.buffer].kind == Kind::counting) continue;
    if (binding.place >= 0 && binding.place != view.buffer) return {.bytes = INT64_MAX};
    const int64_t start = begin / traits_.alignment * traits_.alignment;
    binding.offset = binding.place < 0 ? start : std::min(binding.offset, start);
    binding.place = view.buffer;
    limit = std::max(limit, round_up(end, 4 * std::min<int64_t>(size_of(view.dtype), 4)));
  }
  binding.bytes = limit - binding.offset;
  return binding;
}

void Binder::share_last_slot(Views& operands) {
  const std::span later = std::span(operands).subspan(kFewestSlots - 1);
  if (binding_of(later).bytes <= traits_.max_range) return;
  const auto words_of = [&](const View& view) {
    const int64_t first = byte_span(view).first / 16 * 4;
    return View{view.buffer,
                first,
                DType::u32,
                {1, 1, 1, 1, divide_up(byte_span(view).second, 4) - first},
                {0, 0, 0, 0, 1}};
  };
  int64_t total = 0;
  for (const View& view : later) total += round_up(words_of(view).size(), 4);
  View shared = allocate({1, 1, 1, 1, total}, DType::u32);
  for (View& view : later) {
    const View words = words_of(view);
    if (words.size() == 0) continue;
    shared.shape = words.shape;
    emit({.name = "copy", .operands = {shared, words}, .shape = words.shape});
    view.buffer = shared.buffer;
    view.offset += (shared.offset - words.offset) * 4 / size_of(view.dtype);
    shared.offset += round_up(words.size(), 4);
  }
}

std::array<int64_t, 3> Binder::groups_for(int64_t count) const {
  const int64_t layers = divide_up(count, traits_.max_groups[0] * traits_.max_groups[1]);
  if (layers > traits_.max_groups[2])
    fail(ErrorCode::unsupported, "it needs more workgroups than the device allows; raise max_groups");
  const int64_t rows = divide_up(divide_up(count, layers), traits_.max_groups[0]);
  return {divide_up(count, layers * rows), rows, layers};
}

void Binder::emit(Launch launch) {
  Views& operands = launch.operands;
  operands.resize(kOperandSlots, absent(launch.shape));
  for (size_t slot = 0; slot < kOperandSlots; ++slot) {
    operands[slot] = on_device(std::move(operands[slot]));
    if (fits(traits_, operands[slot], slot)) continue;
    fail(ErrorCode::unsupported, "what one of its results depends on spans more than the ", traits_.max_range,
         " bytes that the GPU can bind; pin the node to the CPU");
  }
  if (plan_.slots < kOperandSlots) share_last_slot(operands);

  const int64_t rows = product(std::span(launch.shape).first(kOuterAxes));
  const int64_t invocations =
      launch.invocations > 0 ? launch.invocations : rows * divide_up(launch.shape.back(), 4);
  Command command = {.groups = groups_for(divide_up(invocations, launch.group_size)),
                     .work = rows * launch.shape.back() * launch.work};
  const auto now = std::ssize(plan_.commands);
  for (size_t slot = 0; slot < plan_.slots; ++slot) {
    command.bindings[slot] =
        binding_of(std::span(operands).subspan(slot, slot + 1 < plan_.slots ? 1 : std::dynamic_extent));
    const int64_t place = command.bindings[slot].place;
    if (place < 0) continue;
    backend::Lifetime& life = lifetimes_[place];
    life = {round_up(plan_.places[place].bytes, kPlacement), life.bytes > 0 ? life.first : now, now};
  }

  Variant variant = {launch.shader};
  Words words;
  for (size_t slot = 0; slot < kOperandSlots; ++slot) {
    const View& view = operands[slot];
    const bool counts = view.buffer >= 0 && plan_.places[view.buffer].kind == Kind::counting;
    const int64_t bound_from =
        counts ? 0 : command.bindings[std::min(slot, plan_.slots - 1)].offset / size_of(view.dtype);
    words.integer(view.buffer < 0 || view.size() == 0 ? 0 : view.offset - bound_from);
    uint32_t form = counts ? code::kCounting : static_cast<uint32_t>(view.dtype);
    if (is_aligned(view, (launch.ragged >> slot & 1U) != 0)) {
      form += code::kAligned;
    } else if (slot > 0 && stride_of(view, view.rank() - 1) == 0) {
      form += code::kRepeated;
    }
    variant.constants.push_back(view.buffer < 0 ? code::kAbsent : form);
  }
  for (const View& view : operands) words.integer(stride_of(view, view.rank() - 1));
  for (const View& view : operands) {
    for (int64_t axis = 0; axis < kOuterAxes; ++axis) words.integer(stride_of(view, axis));
  }
  words.integers(std::span(launch.shape).first(kOuterAxes))
      .integer(invocations)
      .integer(launch.shape.back())
      .wide(0);
  for (const Words* some : {&words, &launch.words})
    plan_.parameters.insert(plan_.parameters.end(), some->all().begin(), some->all().end());
  ensure(std::ssize(plan_.parameters) * 4 <= (now + 1) * kParameterBytes, "a kernel has too many parameters");
  plan_.parameters.resize((now + 1) * kParameterBytes / 4);

  variant.constants.push_back(launch.group_size);
  variant.constants.insert(variant.constants.end(), launch.constants.begin(), launch.constants.end());
  const auto [entry, is_new] = variant_numbers_.try_emplace(variant, plan_.variants.size());
  if (is_new) plan_.variants.push_back(std::move(variant));
  command.variant = entry->second;

  const auto own = std::span(plan_.steps).subspan(first_step_);
  command.step =
      first_step_ + (std::ranges::find(own, launch.name, &backend::StepInfo::kernel) - own.begin());
  if (command.step == plan_.steps.size()) {
    plan_.steps.push_back({std::string(launch.name), origin_, false,
                           launch.shader == Shader::copy ? 0 : std::exchange(flops_, 0)});
  }
  plan_.commands.push_back(command);
}

std::optional<View> Binder::make_output(size_t index) {
  const ir::Value* value = graph_.outputs()[index];
  const View result = view(value);
  const int64_t bytes = result.size() * size_of(value->dtype());
  plan_.output_bytes.push_back(bytes);
  Place& place = plan_.places[result.buffer];
  if (place.kind != Kind::temporary || place.bytes != bytes || result.dtype != value->dtype() ||
      result.offset != 0 || !result.is_dense()) {
    return add_place({Kind::output, static_cast<int64_t>(index)}, result.shape, value->dtype());
  }
  place = {Kind::output, static_cast<int64_t>(index), bytes};
  return std::nullopt;
}

Plan Binder::finish() && {
  for (size_t place = 0; place < lifetimes_.size(); ++place) {
    if (plan_.places[place].kind != Kind::temporary) lifetimes_[place] = {};
  }
  const backend::ArenaPlan arena = backend::plan_arena(lifetimes_);
  for (size_t place = 0; place < lifetimes_.size(); ++place) {
    if (plan_.places[place].kind == Kind::temporary) plan_.places[place].index = arena.offsets[place];
  }
  plan_.arena_bytes = arena.bytes;
  return std::move(plan_);
}

}  // namespace sprat::vulkan
