#include "inputs.h"

#include <algorithm>
#include <random>
#include <set>

#include "base/arithmetic.h"
#include "base/dtype.h"
#include "base/storage.h"
#include "report.h"

namespace sprat::runner {
namespace {

using InputList = std::span<const sprat_tensor_info* const>;
using NamedSizes = std::map<std::string, int64_t>;

// Names and paths may both hold "=", so the longest name that fits wins.
std::pair<size_t, std::string> split_input(const std::string& text, InputList specs) {
  std::optional<size_t> best;
  size_t longest = 0;
  std::vector<std::string> names;
  for (size_t i = 0; i < specs.size(); ++i) {
    names.push_back(in_quotes(specs[i]->name));
    const std::string prefix = cat(specs[i]->name, '=');
    if (!text.starts_with(prefix) || prefix.size() <= longest) continue;
    best = i;
    longest = prefix.size();
  }
  if (best) return {*best, text.substr(longest)};
  const size_t equals = text.find('=');
  if (equals == std::string::npos && specs.size() == 1) return {0, text};
  fail(ErrorCode::invalid_input, "-i ", text, ": ",
       equals == std::string::npos ? "write NAME=FILE"
                                   : "there is no input " + in_quotes(text.substr(0, equals)),
       "; the method takes ", names.empty() ? "none" : join(names, ", "));
}

Array read_input(const std::string& path) {
  const std::shared_ptr<const Storage> file = map_file(path);
  try {
    return read_npy(file->bytes());
  } catch (const Error& error) {
    throw error.within(path);
  }
}

void check_size_names(const NamedSizes& sizes, InputList specs) {
  std::set<std::string> known;
  for (const sprat_tensor_info* spec : specs) {
    for (const char* name : std::span(spec->size_names, spec->rank)) {
      if (name != nullptr) known.insert(name);
    }
  }
  for (const auto& [name, size] : sizes) {
    if (known.contains(name)) continue;
    fail(ErrorCode::invalid_argument, "--size: no input has a size called ", in_quotes(name),
         known.empty() ? "; all are fixed" : "; choose from " + join(known, ", "));
  }
}

// Floats are standard normal. Integers are 0 or 1, which suit masks and any table's indices.
Array random_input(const sprat_tensor_info& spec, NamedSizes& sizes, int64_t seed) {
  Array array = {spec.dtype, {spec.shape, spec.shape + spec.rank}};
  for (size_t axis = 0; axis < spec.rank; ++axis) {
    if (const char* name = spec.size_names[axis])
      array.shape[axis] = sizes.try_emplace(name, 1).first->second;
  }
  const DType dtype = *dtype_named(sprat_dtype_name(spec.dtype));
  const int64_t count = product(array.shape);
  array.elements = Memory(checked_multiply(count, size_of(dtype)));

  // With the name in the seed, an input's values do not depend on which others were given.
  const std::string key = cat(seed, ' ', spec.name);
  std::seed_seq sequence(key.begin(), key.end());
  std::mt19937 generator(sequence);
  std::normal_distribution<float> normal;
  visit_dtype(dtype, [&]<class T>(std::type_identity<T>) {
    std::generate_n(reinterpret_cast<T*>(array.elements.data()), count, [&] {
      if constexpr (std::is_integral_v<T>) {
        return static_cast<T>(generator() % 2);
      } else {
        return T(normal(generator));
      }
    });
  });
  note(cat(spec.name, ": random ", type_text(spec.dtype, array.shape), ", seed ", seed));
  return array;
}

}  // namespace

std::vector<Array> gather_inputs(const Request& request, const sprat_method_info& method) {
  const InputList specs(method.inputs, method.input_count);
  check_size_names(request.sizes, specs);
  NamedSizes sizes = request.sizes;
  std::vector<Array> arrays(specs.size());
  std::vector<bool> is_given(specs.size());
  for (const std::string& text : request.inputs) {
    const auto [position, path] = split_input(text, specs);
    const sprat_tensor_info& spec = *specs[position];
    if (is_given[position]) throw UsageError(cat("input ", in_quotes(spec.name), " is given twice"));
    is_given[position] = true;
    const Array& array = arrays[position] = read_input(path);
    // A random mask should be as long as the tokens that were given.
    for (size_t axis = 0; axis < std::min(spec.rank, array.shape.size()); ++axis) {
      if (spec.size_names[axis] != nullptr) sizes.emplace(spec.size_names[axis], array.shape[axis]);
    }
  }
  for (size_t i = 0; i < specs.size(); ++i) {
    if (is_given[i]) continue;
    if (!request.random) {
      fail(ErrorCode::invalid_input, "input ", in_quotes(specs[i]->name), " is missing; give -i ",
           specs[i]->name, "=FILE.npy with ", type_text(*specs[i]), ", or --random");
    }
    arrays[i] = random_input(*specs[i], sizes, request.seed);
  }
  return arrays;
}

}  // namespace sprat::runner
