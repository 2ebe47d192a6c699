#include "runtime/state.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <set>

#include "base/arithmetic.h"

namespace sprat::runtime {
namespace {

// From [rows][columns][run] to [columns][rows][run].
void swap_outer_axes(const std::byte* from, int64_t rows, int64_t columns, int64_t bytes, std::byte* to) {
  if (bytes == 0) return;
  const int64_t run = bytes / rows / columns;
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column, from += run)
      std::memcpy(to + (column * rows + row) * run, from, run);
  }
}

// Each method may fix sizes of its own.
void loosen(StateTensor& known, const StateTensor& other) {
  std::vector<DeclaredSize>& sizes = known.sizes;
  if (known.dtype != other.dtype || sizes.size() != other.sizes.size() || known.axis != other.axis) {
    fail(ErrorCode::invalid_argument, "state ", in_quotes(known.name), " is ", known.dtype, " of rank ",
         sizes.size(), " in one place and ", other.dtype, " of rank ", other.sizes.size(),
         " in another; tie an output only to an input of its type");
  }
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] != other.sizes[axis] && std::holds_alternative<int64_t>(sizes[axis]))
      sizes[axis] = std::holds_alternative<int64_t>(other.sizes[axis]) ? "?" : other.sizes[axis];
  }
}

}  // namespace

std::vector<StateTensor> state_tensors(std::span<const Method> methods) {
  std::vector<StateTensor> tensors;
  std::map<std::string_view, size_t> positions;
  for (const auto ports : {&Method::state_inputs, &Method::state_outputs}) {
    for (const Method& method : methods) {
      std::set<std::string_view> seen;
      for (const StateTensor& port : method.*ports) {
        if (!seen.insert(port.name).second) {
          fail(ErrorCode::invalid_argument, "state ", in_quotes(port.name), " is tied twice in the method ",
               in_quotes(method.name), "; tie one output to each input");
        }
        const auto [known, is_new] = positions.emplace(port.name, tensors.size());
        is_new ? tensors.push_back(port) : loosen(tensors[known->second], port);
      }
    }
  }
  return tensors;
}

State::State(const std::shared_ptr<const Program>& program) : program_(program) {
  std::vector<TensorSpec> specs;
  for (StateTensor& tensor : state_tensors(program->spec().methods)) {
    restore_order(tensor.sizes, tensor.axis);
    specs.push_back({std::move(tensor.name), tensor.dtype, std::move(tensor.sizes)});
    cells_.push_back({.axis = tensor.axis});
  }
  if (specs.empty()) {
    fail(ErrorCode::invalid_argument, "the model has no state; tie outputs to inputs when you compile it");
  }
  signature_ = Signature(std::move(specs), {});
}

State::Claim::Claim(State* state) : state_(state) {
  if (state != nullptr && state->is_claimed_.exchange(true)) {
    fail(ErrorCode::invalid_argument,
         "the state is in use by another call; wait for that, or make a state for each thread");
  }
}

State::Claim::~Claim() {
  if (state_ != nullptr) state_->is_claimed_ = false;
}

bool State::belongs_to(const std::shared_ptr<const Program>& program) const {
  return !program_.owner_before(program) && !program.owner_before(program_);
}

size_t State::position_of(std::string_view name) const {
  const auto found = std::ranges::find(tensors(), name, &TensorSpec::name);
  if (found == tensors().end()) {
    fail(ErrorCode::invalid_argument, "the state has no tensor ", in_quotes(name),
         "; give the name of a tied input, such as ", in_quotes(tensors()[0].name));
  }
  return found - tensors().begin();
}

void State::reset() {
  const Claim claim(this);
  for (Cell& cell : cells_) cell = {.axis = cell.axis};
}

void State::read(std::string_view name, OutputSink& sink) {
  const Claim claim(this);
  const size_t position = position_of(name);
  const Cell& cell = cells_[position];
  const TensorSpec& spec = tensors()[position];
  ir::Ints shape(cell.shape.begin(), cell.shape.begin() + std::ssize(*spec.shape));
  restore_order(shape, cell.axis);
  for (size_t axis = 0; cell.is_blank && axis < shape.size(); ++axis) {
    const int64_t* fixed = std::get_if<int64_t>(&(*spec.shape)[axis]);
    shape[axis] = fixed ? *fixed : 0;
  }
  const int64_t bytes = checked_multiply(product(shape), size_of(*spec.dtype));
  Memory::check_size(bytes);
  std::byte* to = sink.provide(0, *spec.dtype, shape, bytes);
  if (cell.is_blank) return static_cast<void>(std::fill_n(to, bytes, std::byte{0}));
  swap_outer_axes(cell.elements.data(), cell.axis > 0 ? shape[cell.axis] : 1,
                  product(std::span(shape).first(cell.axis)), bytes, to);
}

void State::write(std::string_view name, const host::ConstArray& array) {
  const Claim claim(this);
  const size_t position = position_of(name);
  signature_.check(position, array);
  Cell& cell = cells_[position];
  const int64_t bytes = checked_multiply(product(array.shape), size_of(array.dtype));
  const int64_t before = product(array.shape.first(cell.axis));
  cell.elements.reserve(bytes);
  swap_outer_axes(array.data, before, cell.axis > 0 ? array.shape[cell.axis] : 1, bytes,
                  cell.elements.data());
  std::ranges::copy(array.shape, cell.shape.begin());
  for (size_t axis = cell.axis; axis > 0; --axis) std::swap(cell.shape[axis], cell.shape[axis - 1]);
  cell.is_blank = false;
}

}  // namespace sprat::runtime
