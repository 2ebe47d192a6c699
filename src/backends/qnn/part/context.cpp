#include "backends/qnn/part/context.h"

#include <numeric>

#include "backends/qnn/part/blame.h"
#include "backends/qnn/part/call.h"
#include "base/checksum.h"

namespace sprat::qnn {
namespace {

constexpr uint64_t kCodeVersion = 1;

}  // namespace

class Context::GraphPart final : public backend::Part {
 public:
  GraphPart(const Context& context, size_t index) : context_(context), index_(index) {}

  std::unique_ptr<backend::BoundPart> bind(const ir::Bindings& /*sizes*/, int /*threads*/) const override {
    return make_call(context_.records_[index_],
                     [this]() -> const NpuGraph& { return context_.graph(index_); });
  }

 private:
  const Context& context_;
  size_t index_;
};

Context::Context(const Npu& npu, std::vector<ir::Graph> parts) : npu_(npu) {
  std::vector<GraphSpec> graphs;
  for (ir::Graph& part : parts) {
    const std::vector<ir::Node*> nodes = part.nodes();
    Lowered lowered = Lowering(npu, nodes, part.inputs(), true).run(part.outputs());
    lowered.graph.name = cat("part", graphs.size());
    records_.push_back(record_of(part, lowered));
    graphs.push_back(std::move(lowered.graph));
    part = {};
  }
  const std::vector<std::byte> bytes = compile_or_blame(npu, std::exchange(graphs, {}));
  own_ = Memory(std::ssize(bytes));
  std::ranges::copy(bytes, own_.data());
  binary_ = {own_.data(), bytes.size()};
  checksum_ = checksum(binary_);
  add_parts();
}

Context::Context(const Npu& npu, const backend::LoadArguments& arguments, bool in_place) : npu_(npu) {
  ir::Reader in(arguments.code);
  if (const uint64_t version = in.number(); version != kCodeVersion)
    ir::fail_unknown("version of QNN parts", cat(version));
  checksum_ = in.u64();
  for (size_t left = in.count(); left > 0; --left) records_.push_back(read_record(in));
  in.expect_end();
  if (arguments.weights.size() != 1)
    fail_damaged("the QNN parts have ", arguments.weights.size(), " binaries");
  binary_ = arguments.weights[0];
  // It holds code as well as weights, and QNN reads all of it anyway.
  if (checksum(binary_) != checksum_) fail_damaged("the QNN binary in it does not match its checksum");
  add_parts();
  load(in_place);
}

void Context::add_parts() {
  while (parts_.size() < records_.size()) parts_.push_back(std::make_unique<GraphPart>(*this, parts_.size()));
}

void Context::load(bool in_place) const {
  std::unique_ptr<const NpuContext> loaded = npu_.load(binary_, in_place);
  graphs_.clear();
  for (const PartRecord& record : records_) {
    const NpuGraph* found = graphs_.emplace_back(loaded->graph(record.graph));
    if (!found) fail_damaged("the QNN binary has no graph ", in_quotes(record.graph));
    check_ports(record, *found);
  }
  loaded_ = std::move(loaded);
}

const NpuGraph& Context::graph(size_t index) const {
  const std::lock_guard lock(mutex_);
  if (!loaded_) load(false);
  return *graphs_[index];
}

backend::SavedContext Context::save() const {
  ir::Writer out;
  out.number(kCodeVersion);
  out.u64(checksum_);
  out.number(records_.size());
  for (const PartRecord& record : records_) write_record(record, out);
  std::vector<size_t> all(records_.size());
  std::iota(all.begin(), all.end(), 0);
  return {out.take(), {{binary_, std::move(all)}}};
}

}  // namespace sprat::qnn
