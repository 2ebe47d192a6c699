#include "runtime/program.h"

namespace sprat::runtime {

Program::Program(std::vector<Method> methods, std::vector<CompiledPart> parts)
    : methods_(std::move(methods)), parts_(std::move(parts)) {
  for (Method& method : methods_) plan_lifetimes(method.body);
}

const Method& Program::method(std::string_view name) const {
  for (const Method& method : methods_) {
    if (method.name == name) return method;
  }
  std::vector<std::string> names;
  names.reserve(methods_.size());
  for (const Method& method : methods_) names.push_back(in_quotes(method.name));
  fail(ErrorCode::invalid_argument, "there is no method ", in_quotes(name), "; the program has ",
       join(names, ", "));
}

}  // namespace sprat::runtime
