#include "compiler/model.h"

#include <algorithm>
#include <set>

#include "base/arithmetic.h"
#include "compiler/compile.h"
#include "compiler/named_backends.h"
#include "compiler/pass_dump.h"
#include "compiler/signatures.h"
#include "runtime/session_pool.h"

namespace sprat::compiler {
namespace {

using Feeds = std::span<const runtime::Feed>;

const host::ConstArray* find_feed(Feeds feeds, std::string_view name) {
  for (const runtime::Feed& feed : feeds) {
    if (feed.name == name) return &feed.array;
  }
  return nullptr;
}

bool agree(const onnx::KnownInputs& known, Feeds feeds) {
  for (const auto& [name, rank] : known.ranks) {
    const host::ConstArray* array = find_feed(feeds, name);
    if (!array || std::ssize(array->shape) != rank) return false;
  }
  for (const auto& [name, value] : known.values) {
    const host::ConstArray* array = find_feed(feeds, name);
    if (!array || array->dtype != value.dtype() ||
        !std::equal(array->shape.begin(), array->shape.end(), value.shape().begin(), value.shape().end()) ||
        !std::equal(value.bytes().begin(), value.bytes().end(), array->data)) {
      return false;
    }
  }
  return true;
}

ir::Tensor copy_of(const host::ConstArray& array) {
  const auto bytes = static_cast<size_t>(product(array.shape) * size_of(array.dtype));
  return ir::Tensor::copy_of(array.dtype, {array.shape.begin(), array.shape.end()}, {array.data, bytes});
}

// Constants that share their elements count once.
int64_t weight_bytes_of(const ir::Graph& graph, std::set<const std::byte*>& seen) {
  int64_t bytes = 0;
  const auto count = [&](std::span<ir::Value* const> values) {
    for (const ir::Value* value : values) {
      const ir::Tensor* tensor = value->constant();
      if (!tensor || tensor->bytes().empty()) continue;
      if (seen.insert(tensor->bytes().data()).second) bytes += std::ssize(tensor->bytes());
    }
  };
  count(graph.outputs());
  for (const ir::Node* node : graph.nodes()) {
    count(node->inputs());
    for (const ir::Graph& region : node->regions()) bytes += weight_bytes_of(region, seen);
  }
  return bytes;
}

}  // namespace

struct Model::Variant {
  Variant(std::shared_ptr<const runtime::Program> program, ThreadPool& pool)
      : sessions(std::move(program), pool) {}

  runtime::SessionPool sessions;
  // What the inputs must be for it to apply.
  onnx::KnownInputs known;
  std::string text;
  int64_t weight_bytes = 0;
};

Model::Model(onnx::Source source, const LoadOptions& options)
    : path_(source.path),
      dump_folder_(options.dump_passes),
      backends_(backends_named(options.backends)),
      pool_(options.threads) {
  std::variant<ir::Model, onnx::Undecided> imported = onnx::import_model(source);
  if (auto* model = std::get_if<ir::Model>(&imported)) {
    source = {};
    operator_counts_ = std::move(model->operator_counts);
    variants_.push_back(build(std::move(*model), {}));
    signature_ = variants_[0]->sessions.method().signature;
    compile_count_ = 1;
  } else {
    auto& undecided = std::get<onnx::Undecided>(imported);
    operator_counts_ = std::move(undecided.operator_counts);
    signature_ = signature_of(undecided);
    source_ = std::move(source);
  }
}

Model::~Model() = default;

std::shared_ptr<Model::Variant> Model::build(ir::Model model, onnx::KnownInputs known) {
  try {
    CompileOptions options;
    std::optional<PassDump> dump;
    if (!dump_folder_.empty()) {
      PassDump* files = &dump.emplace(dump_folder_);
      files->write("import", model.graph);
      options.after_pass = [files](std::string_view pass, const ir::Graph& graph) {
        files->write(pass, graph);
      };
    }
    prepare(model.graph, backends_, options);

    std::string text = brief_text(model.graph);
    std::set<const std::byte*> seen;
    const int64_t weight_bytes = weight_bytes_of(model.graph, seen);
    auto variant = std::make_shared<Variant>(lower(std::move(model), backends_, pool_), pool_);
    variant->known = std::move(known);
    variant->text = std::move(text);
    variant->weight_bytes = weight_bytes;
    return variant;
  } catch (const Error& error) {
    if (path_.empty() || error.code() == ErrorCode::io) throw;
    throw error.within(path_);
  }
}

void Model::run(Feeds feeds, runtime::OutputSink& outputs, runtime::Profile* profile) {
  if (!source_) return variants_[0]->sessions.run(feeds, outputs, profile, path_);
  std::shared_ptr<Variant> variant = find_variant(feeds);
  if (!variant) variant = specialise(feeds);
  variant->sessions.run(feeds, outputs, profile, path_);
}

std::shared_ptr<Model::Variant> Model::find_variant(Feeds feeds) {
  const std::lock_guard lock(mutex_);
  const auto found = std::find_if(variants_.begin(), variants_.end(),
                                  [&](const auto& variant) { return agree(variant->known, feeds); });
  if (found == variants_.end()) return nullptr;
  std::rotate(variants_.begin(), found, found + 1);
  return variants_.front();
}

std::shared_ptr<Model::Variant> Model::specialise(Feeds feeds) {
  std::vector<host::ConstArray> inputs;
  signature_.arrange(feeds, inputs);
  const auto input = [&](const std::string& name) { return inputs[signature_.position_of(name)]; };

  const std::lock_guard compiling(compiling_);
  if (std::shared_ptr<Variant> variant = find_variant(feeds)) return variant;
  if (!source_) internal_error("a model that was compiled at once is being specialised");

  // Each answer may let the importer get further, and find that it needs another.
  onnx::KnownInputs known;
  std::variant<ir::Model, onnx::Undecided> imported = onnx::import_model(*source_, known);
  while (const auto* undecided = std::get_if<onnx::Undecided>(&imported)) {
    const size_t answers = known.values.size() + known.ranks.size();
    for (const std::string& name : undecided->values_needed) known.values.emplace(name, copy_of(input(name)));
    for (const std::string& name : undecided->ranks_needed)
      known.ranks.emplace(name, input(name).shape.size());
    ensure(known.values.size() + known.ranks.size() > answers, "the importer asks for what it has been told");
    imported = onnx::import_model(*source_, known);
  }
  std::shared_ptr<Variant> variant = build(std::get<ir::Model>(std::move(imported)), std::move(known));

  std::shared_ptr<Variant> dropped;  // Freed after the lock is.
  const std::lock_guard lock(mutex_);
  if (variants_.size() == kMaxVariants) {
    dropped = std::move(variants_.back());
    variants_.pop_back();
  }
  variants_.insert(variants_.begin(), variant);
  ++compile_count_;
  return variant;
}

int64_t Model::compile_count() const {
  const std::lock_guard lock(mutex_);
  return compile_count_;
}

std::shared_ptr<const Model::Variant> Model::latest() const {
  const std::lock_guard lock(mutex_);
  return variants_.empty() ? nullptr : variants_.front();
}

Description Model::describe(const std::map<std::string, ir::Ints>& shapes) const {
  for (const auto& [name, shape] : shapes) {
    const size_t position = signature_.position_of(name);
    signature_.check(position, {signature_.inputs()[position].dtype.value_or(DType::f32), shape});
  }
  const std::shared_ptr<const Variant> variant = latest();
  if (!variant) return {operator_counts_};
  const runtime::SessionPool& sessions = variant->sessions;
  try {
    return {operator_counts_, variant->weight_bytes,
            runtime::survey(sessions.program(), sessions.method(), shapes, pool_.threads())};
  } catch (const Error& error) {
    if (path_.empty()) throw;
    throw error.within(path_);
  }
}

std::string Model::text() const {
  if (const std::shared_ptr<const Variant> variant = latest()) return variant->text;
  fail(ErrorCode::invalid_argument, path_, path_.empty() ? "" : ": ",
       "its graph depends on the values or ranks of its inputs; run it once first");
}

}  // namespace sprat::compiler
