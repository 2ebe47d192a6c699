#include "runtime/signature.h"

#include "base/edit_distance.h"

#include <algorithm>
#include <cctype>
#include <numeric>

namespace sprat::runtime {
namespace {

using Sizes = std::span<const int64_t>;
using Declared = std::vector<DeclaredSize>;

// A decoder has dozens of inputs, and a message should fit a screen.
constexpr size_t kMostListed = 12;
// Comparing names takes the product of their lengths.
constexpr size_t kLongestCompared = 256;

std::string listed(std::vector<std::string> items) {
  if (items.size() > kMostListed) {
    const size_t rest = items.size() - kMostListed;
    items.resize(kMostListed);
    return cat(join(items, ", "), " and ", rest, " more");
  }
  return join(items, ", ");
}

std::string type_text(const host::ConstArray& array) { return cat(array.dtype, "[", join(array.shape), "]"); }

std::string type_text(const TensorSpec& spec) {
  const std::string dtype = spec.dtype ? cat(*spec.dtype) : "any type ";
  if (!spec.shape) return dtype + "[...]";
  std::vector<std::string> sizes;
  for (const DeclaredSize& size : *spec.shape) {
    sizes.push_back(std::visit([](const auto& known) { return text_of(known); }, size));
  }
  return cat(dtype, "[", join(sizes), "]");
}

std::string expectation(const std::vector<TensorSpec>& specs) {
  if (specs.empty()) return "the model takes no inputs";
  std::vector<std::string> items;
  items.reserve(specs.size());
  for (const TensorSpec& spec : specs) items.push_back(cat(in_quotes(spec.name), " ", type_text(spec)));
  return "the model takes " + listed(items);
}

std::string lowered(std::string_view name) {
  std::string text(name.substr(0, kLongestCompared));
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return text;
}

// The nearest name that is a slip of the hand away, or that holds or is held by the given one.
const TensorSpec* nearest(std::string_view name, const std::vector<TensorSpec>& specs) {
  const std::string given = lowered(name);
  const TensorSpec* best = nullptr;
  size_t least = SIZE_MAX;
  for (const TensorSpec& spec : specs) {
    const std::string known = lowered(spec.name);
    const size_t distance = edit_distance(given, known, std::max(given.size(), known.size()));
    const bool nested = std::min(given.size(), known.size()) >= 3 &&
                        (known.find(given) != std::string::npos || given.find(known) != std::string::npos);
    if (distance >= least || !(nested || 3 * distance <= std::max(given.size(), known.size()) + 1)) continue;
    best = &spec;
    least = distance;
  }
  return best;
}

bool fits(const DeclaredSize& declared, int64_t size) {
  const int64_t* fixed = std::get_if<int64_t>(&declared);
  return fixed ? *fixed == size : size >= 0;
}

bool fits(const Declared& declared, Sizes shape) {
  return std::equal(declared.begin(), declared.end(), shape.begin(), shape.end(),
                    [](const DeclaredSize& wanted, int64_t size) { return fits(wanted, size); });
}

// Says how to move the channels of a batch of pictures, if that is all that is wrong with it.
std::optional<std::string> layout_advice(const Declared& declared, Sizes shape) {
  if (shape.size() < 3) return std::nullopt;
  for (const bool is_last : {true, false}) {
    ir::Ints perm(shape.size());
    std::iota(perm.begin(), perm.end(), int64_t{0});
    std::rotate(perm.begin() + 1, is_last ? perm.end() - 1 : perm.begin() + 2, perm.end());
    ir::Ints moved;
    for (const int64_t axis : perm) moved.push_back(shape[axis]);
    if (!fits(declared, moved)) continue;
    // With one spatial axis, the two layouts are each other's transpose, and nothing tells which is which.
    const char* looks = shape.size() == 3 ? "its last two axes look swapped"
                        : is_last         ? "it looks channels-last"
                                          : "it looks channels-first";
    return cat(looks, ", so transpose it with (", join(perm, ", "), ")");
  }
  return std::nullopt;
}

std::string shape_advice(const Declared& declared, Sizes shape) {
  if (shape.size() + 1 == declared.size() && !shape.empty()) {
    ir::Ints batched = {1};
    batched.insert(batched.end(), shape.begin(), shape.end());
    std::string advice = "it lacks the batch axis, so add one of size 1 in front";
    if (fits(declared, batched)) return advice;
    if (const auto layout = layout_advice(declared, batched)) return cat(advice, "; then ", *layout);
  }
  if (shape.size() == declared.size() + 1 && shape[0] == 1 && fits(declared, shape.subspan(1))) {
    return "the model takes no batch axis, so drop the first axis";
  }
  if (shape.size() != declared.size())
    return cat("its rank must be ", declared.size(), ", not ", shape.size());
  if (const auto layout = layout_advice(declared, shape)) return *layout;
  size_t axis = 0;
  while (fits(declared[axis], shape[axis])) ++axis;
  const int64_t* fixed = std::get_if<int64_t>(&declared[axis]);
  if (!fixed) return "a size cannot be negative";
  return cat("the model fixes axis ", axis, " at ", *fixed, ", so give that size or export it as dynamic");
}

[[noreturn]] void fail_to_fit(const TensorSpec& spec, const host::ConstArray& array) {
  std::vector<std::string> advice;
  if (spec.shape && !fits(*spec.shape, array.shape)) advice.push_back(shape_advice(*spec.shape, array.shape));
  if (spec.dtype && *spec.dtype != array.dtype) advice.push_back(cat("convert it to ", *spec.dtype));
  if (array.shape.size() > ir::kMaxRank) advice.push_back(cat("no rank may be above ", ir::kMaxRank));
  fail(ErrorCode::invalid_input, "input ", in_quotes(spec.name), ": expected ", type_text(spec), ", got ",
       type_text(array), "; ", join(advice, "; "));
}

}  // namespace

Signature::Signature(std::vector<TensorSpec> inputs, std::vector<TensorSpec> outputs)
    : inputs_(std::move(inputs)), outputs_(std::move(outputs)) {
  for (size_t i = 0; i < inputs_.size(); ++i) positions_.emplace(inputs_[i].name, i);
}

size_t Signature::position_of(std::string_view input) const {
  if (const auto found = positions_.find(input); found != positions_.end()) return found->second;
  const TensorSpec* near = nearest(input, inputs_);
  fail(ErrorCode::invalid_input, "there is no input ", in_quotes(input),
       near ? cat(" (did you mean ", in_quotes(near->name), "?)") : "", "; ", expectation(inputs_));
}

const TensorSpec* Signature::holder_of(std::string_view item) const {
  if (!item.ends_with(']') || positions_.contains(item)) return nullptr;
  const auto found = positions_.find(item.substr(0, item.rfind('[')));
  if (found == positions_.end()) return nullptr;
  const TensorSpec& spec = inputs_[found->second];
  return spec.form.starts_with("sequence") || spec.form.starts_with("optional") ? &spec : nullptr;
}

void Signature::arrange(std::span<const Feed> feeds, std::vector<host::ConstArray>& arrays) const {
  if (feeds.size() != inputs_.size()) fail_on_count(feeds);
  // No feed can point at this, so it marks the inputs not yet given.
  static constexpr std::byte kNotGiven{};
  arrays.assign(inputs_.size(), {.data = &kNotGiven});
  for (size_t i = 0; i < feeds.size(); ++i) {
    host::ConstArray& array = arrays[feeds[i].name == inputs_[i].name ? i : position_of(feeds[i].name)];
    if (array.data != &kNotGiven) fail_on_count(feeds);
    array = feeds[i].array;
  }
  check(arrays);
}

void Signature::fail_on_count(std::span<const Feed> feeds) const {
  std::vector<bool> given(inputs_.size());
  for (const Feed& feed : feeds) {
    const size_t position = position_of(feed.name);
    if (given[position]) fail(ErrorCode::invalid_input, "input ", in_quotes(feed.name), " is given twice");
    given[position] = true;
  }
  std::vector<std::string> missing;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (!given[i]) missing.push_back(in_quotes(inputs_[i].name));
  }
  const bool one = missing.size() == 1;
  fail(ErrorCode::invalid_input, one ? "input " : "inputs ", listed(missing), one ? " is" : " are",
       " missing; ", expectation(inputs_));
}

void Signature::arrange_on_device(std::span<const Feed> feeds,
                                  std::vector<std::shared_ptr<backend::DeviceMemory>>& memory) const {
  memory.clear();
  for (const Feed& feed : feeds) {
    if (!feed.on_device) continue;
    memory.resize(inputs_.size());
    memory[position_of(feed.name)] = feed.on_device;
  }
}

void Signature::check(std::span<const host::ConstArray> arrays) const {
  if (arrays.size() != inputs_.size()) {
    fail(ErrorCode::invalid_input, "the number of inputs is ", arrays.size(), ", but ", expectation(inputs_));
  }
  for (size_t i = 0; i < arrays.size(); ++i) check(i, arrays[i]);
}

void Signature::check(size_t position, const host::ConstArray& array) const {
  const TensorSpec& spec = inputs_[position];
  if (spec.dtype.value_or(array.dtype) != array.dtype || (spec.shape && !fits(*spec.shape, array.shape)) ||
      array.shape.size() > ir::kMaxRank) {
    fail_to_fit(spec, array);
  }
  const int64_t width = size_of(array.dtype);
  if ((reinterpret_cast<uintptr_t>(array.data) & (width - 1)) != 0) {
    fail(ErrorCode::invalid_input, "input ", in_quotes(spec.name), ": its address is not a multiple of ",
         width, "; copy it to aligned memory");
  }
}

std::string Signature::describe(std::span<const host::ConstArray> arrays) const {
  std::vector<std::string> items;
  items.reserve(arrays.size());
  for (size_t i = 0; i < arrays.size(); ++i) {
    items.push_back(cat(in_quotes(inputs_[i].name), " ", type_text(arrays[i])));
  }
  if (items.empty()) return "the model takes no inputs";
  return (items.size() == 1 ? "the input is " : "the inputs are ") + listed(items);
}

}  // namespace sprat::runtime
