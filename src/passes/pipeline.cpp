#include "passes/pipeline.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <set>

#include "base/signal.h"
#include "passes/cancel_transposes.h"
#include "passes/duplicate_dequantize.h"
#include "passes/fold_constants.h"
#include "passes/fold_pads.h"
#include "passes/fold_scales.h"
#include "passes/fuse_activations.h"
#include "passes/fuse_attention.h"
#include "passes/fuse_normalize.h"
#include "passes/fuse_softmax.h"
#include "passes/group_queries.h"
#include "passes/merge_duplicates.h"
#include "passes/merge_scales.h"
#include "passes/rank/narrow_layout.h"
#include "passes/rank/reduce_rank.h"
#include "passes/remove_dead_code.h"
#include "passes/simplify_algebra.h"
#include "passes/simplify_layout.h"
#include "passes/simplify_quantization.h"
#include "passes/use_channels_last.h"
#include "passes/widen_halves.h"

namespace sprat::passes {

bool Pass::run(ir::Graph& graph) const {
  check_signal();
  bool changed = rewrite(graph);
  if (!graph.may_have_regions()) return changed;
  for (ir::Node* node : graph.nodes()) {
    for (ir::Graph& region : node->regions()) changed |= run(region);
  }
  return changed;
}

std::vector<Pass> pipeline(const PipelineOptions& options) {
  const Pass dead_code{"remove_dead_code", remove_dead_code};
  const Pass duplicates{"merge_duplicates", merge_duplicates};
  const Pass constants{"fold_constants",
                       options.keeps_narrow_weights ? fold_constants_but_narrow_weights : fold_constants};
  const Pass algebra{"simplify_algebra", simplify_algebra};
  const Pass layout{"simplify_layout", simplify_layout};
  const Pass quantization{"simplify_quantization", simplify_quantization};
  const Pass dequantizes{"duplicate_dequantize", duplicate_dequantize};
  const Pass norms{"fuse_normalize", fuse_normalize};
  const Pass softmaxes{"fuse_softmax", fuse_softmax};
  const Pass activations{"fuse_activations", fuse_activations};
  const Pass attention{"fuse_attention", fuse_attention};
  const Pass groups{"group_queries", group_queries};
  const Pass channels_last{"use_channels_last", use_channels_last};
  const Pass transposes{"cancel_transposes", cancel_transposes};
  const Pass scale_chains{"merge_scales", merge_scales};
  const Pass pads{"fold_pads", fold_pads};
  const Pass halves{"widen_halves", widen_halves};
  const Pass scales{"fold_scales", fold_scales};
  const Pass rank{"reduce_rank",
                  [limit = options.max_rank](ir::Graph& graph) { return reduce_rank(graph, limit); }};
  const Pass narrow{"narrow_layout", narrow_layout};

  std::vector<Pass> passes;
  const auto is_wanted = [&](const Pass& pass) {
    const auto is_it = [&](const Pass* other) { return other->name == pass.name; };
    return !options.for_any_engine ||
           std::ranges::none_of(std::array{&attention, &pads, &scales, &scale_chains}, is_it);
  };
  const auto then = [&](std::initializer_list<Pass> next) {
    std::ranges::copy_if(next, std::back_inserter(passes), is_wanted);
  };
  // One spelling for each thing, so that the patterns are few. Algebra comes before folding, because it
  // drops broadcasts that folding would fill in.
  then({dead_code, algebra, duplicates, constants, quantization, layout, algebra, constants, duplicates});
  // Patterns come before the folding of scales, which would hide their constants.
  then({norms, softmaxes, activations, attention, layout, groups, pads, scales});
  if (options.widen_halves) then({halves, constants});
  if (options.channels_last) then({channels_last});
  // The transposes that are left go onto the integers.
  then({transposes, quantization, duplicates, layout, algebra, constants});
  // With the transposes gone, more pads and scales lie next to their convolution or product.
  then({pads, scales, scale_chains, duplicates, dead_code});
  // The passes above may raise a rank, and those that follow here never do.
  if (options.max_rank < ir::kMaxRank)
    then({rank, duplicates, algebra, constants, narrow, duplicates, dead_code});
  // Last, since merge_duplicates would undo it.
  then({dequantizes});
  return passes;
}

void optimize(ir::Graph& graph, const PipelineOptions& options) {
  // Those that have found nothing to do since the graph last changed.
  std::set<std::string_view> idle;
  for (const Pass& pass : pipeline(options)) {
    check_signal();
    if (!idle.contains(pass.name) && pass.run(graph, options.runner)) {
      idle.clear();
    } else {
      idle.insert(pass.name);
    }
    if (options.after_pass) options.after_pass(pass.name, graph);
  }
}

}  // namespace sprat::passes
