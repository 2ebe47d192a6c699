#include "state.h"

#include "arrays.h"
#include "compiler/model.h"
#include "description.h"
#include "text.h"

namespace sprat::python {

void add_state(nb::module_& module) {
  using namespace nb::literals;
  using runtime::State;
  const auto read = [](State& state, nb::handle name) {
    Outputs copy(1);
    state.read(name_from_python(name), copy);
    return nb::object(copy.take_arrays()[0]);
  };
  const auto write = [](State& state, const nb::dict& arrays) {
    const runtime::Signature types(state.tensors(), {});
    const Inputs inputs(arrays, &types);
    for (const runtime::Feed& feed : inputs.feeds()) state.write(feed.name, feed.array);
  };
  nb::class_<State>(module, "State")
      .def("__init__", [](State* state, const compiler::Model& model) { new (state) State(model.program()); })
      .def_prop_ro("tensors", [](const State& state) { return ports_to_python(state.tensors()); })
      .def("reset", &State::reset)
      .def("read", read, "name"_a)
      .def("write", write, "arrays"_a);
}

}  // namespace sprat::python
