// Rare operators and element types run on the plain loops.
#include "backends/cpu/ops/ops.h"
#include "host/evaluate.h"
#include "host/scratch.h"

namespace sprat::cpu {

BindFunction lower_to_host(Lowering& lowering, const ir::Node& node) {
  return [inputs = lowering.slots(node.inputs()), op = node.op(), attributes = node.attributes(),
          dtype = node.output()->dtype()](Binder& binder, const Ints& shape) {
    std::vector<View> views;
    views.reserve(inputs.size() + 2);
    for (const Slot input : inputs) views.push_back(binder.dense(input));
    const auto* call = std::get_if<ir::CallAttrs>(&attributes);
    const int64_t scratch = call && !views.empty() ? host::scratch_bytes(*call, views[0].shape, shape) : 0;
    if (scratch > 0) views.push_back(binder.allocate({scratch}, DType::u8));
    views.push_back(binder.allocate(shape, dtype));
    binder.emit_reference(
        std::string(to_string(op)), views,
        [op, views, scratch, bound = ir::evaluate(attributes, binder.sizes()),
         arrays = std::vector<host::ConstArray>(inputs.size())](const Frame& frame) mutable {
          const auto count = static_cast<int64_t>(arrays.size());
          for (int64_t i = 0; i < count; ++i)
            arrays[i] = {views[i].dtype, views[i].shape, frame.at<std::byte>(i)};
          const host::ScratchLoan loan({frame.at<std::byte>(count), static_cast<size_t>(scratch)});
          host::evaluate(
              op, bound, arrays,
              {views.back().dtype, views.back().shape, frame.at<std::byte>(std::ssize(views) - 1)});
        });
    return views.back();
  };
}

}  // namespace sprat::cpu
