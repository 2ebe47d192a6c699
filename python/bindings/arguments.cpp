#include "arguments.h"

#include <nanobind/stl/vector.h>

#include "text.h"

namespace sprat::python {
namespace {

class PythonBytes final : public Storage {
 public:
  explicit PythonBytes(nb::bytes bytes)
      : view_(std::as_bytes(std::span(bytes.c_str(), bytes.size()))), owner_(bytes.release()) {}
  PythonBytes(const PythonBytes&) = delete;
  PythonBytes& operator=(const PythonBytes&) = delete;
  ~PythonBytes() override {
    const nb::gil_scoped_acquire gil;
    owner_.dec_ref();
  }

  std::span<const std::byte> bytes() const override { return view_; }

 private:
  std::span<const std::byte> view_;
  nb::handle owner_;
};

partition::NodePattern pattern_from(nb::handle pattern) {
  return {name_from_python(pattern[0]), name_from_python(pattern[1])};
}

std::vector<partition::NodeRule> rules_from(nb::handle rules) {
  std::vector<partition::NodeRule> result;
  for (const nb::handle rule : rules) result.push_back({pattern_from(rule[0]), name_from_python(rule[1])});
  return result;
}

}  // namespace

std::vector<compiler::MethodSource> methods_from_python(const nb::list& methods) {
  std::vector<compiler::MethodSource> sources;
  std::map<std::string, std::shared_ptr<const Storage>> files;
  for (const nb::handle method : methods) {
    const nb::object given = method[1];
    onnx::Source source;
    if (nb::isinstance<nb::bytes>(given)) {
      source.storage = std::make_shared<PythonBytes>(nb::borrow<nb::bytes>(given));
    } else {
      source.path = path_from_python(given);
      if (!files.contains(source.path)) files[source.path] = map_file(source.path);
      source.storage = files[source.path];
    }
    sources.push_back(
        {name_from_python(method[0]), std::move(source), shapes_from_python(nb::dict(method[2]))});
  }
  return sources;
}

partition::Placement placement_from_python(const nb::dict& placement) {
  partition::Placement result = {.pins = rules_from(placement["pins"]),
                                 .exclusions = rules_from(placement["exclusions"]),
                                 .keep_small_parts = nb::cast<bool>(placement["keep_small_parts"])};
  for (const nb::handle group : nb::object(placement["groups"])) {
    result.groups.push_back({name_from_python(group[0])});
    for (const nb::handle member : nb::object(group[1]))
      result.groups.back().members.push_back(pattern_from(member));
  }
  return result;
}

std::map<std::string, ir::Ints> shapes_from_python(const nb::dict& shapes) {
  std::map<std::string, ir::Ints> result;
  for (const auto& [name, shape] : shapes) {
    if (!nb::try_cast(shape, result[name_from_python(name)])) {
      throw nb::type_error("a shape must be a list of integers that fit in 64 bits");
    }
  }
  return result;
}

}  // namespace sprat::python
