#include "compiler/method.h"

#include <unistd.h>

#include <algorithm>
#include <thread>

#include "base/signal.h"
#include "host/copy.h"
#include "runtime/session_pool.h"

namespace sprat::compiler {
namespace {

using Feeds = std::span<const runtime::Feed>;

const host::ConstArray* find_feed(Feeds feeds, std::string_view name, bool for_elements) {
  for (const runtime::Feed& feed : feeds) {
    if (feed.name != name) continue;
    if (for_elements && feed.on_device) {
      fail(ErrorCode::invalid_input, "input ", in_quotes(name), ": the model's graph depends on its value, ",
           "so it must be given on the host");
    }
    return &feed.array;
  }
  return nullptr;
}

bool agree(const onnx::KnownInputs& known, Feeds feeds) {
  for (const auto& [name, rank] : known.ranks) {
    const host::ConstArray* array = find_feed(feeds, name, false);
    if (!array || std::ssize(array->shape) != rank) return false;
  }
  for (const auto& [name, shape] : known.run_shapes) {
    const host::ConstArray* array = find_feed(feeds, name, false);
    if (!array || !std::ranges::equal(array->shape, shape)) return false;
  }
  for (const auto& [name, value] : known.values) {
    const host::ConstArray* array = find_feed(feeds, name, true);
    if (!array || array->dtype != value.dtype() ||
        !std::equal(array->shape.begin(), array->shape.end(), value.shape().begin(), value.shape().end()) ||
        !std::equal(value.bytes().begin(), value.bytes().end(), array->data)) {
      return false;
    }
  }
  return true;
}

}  // namespace

struct Method::Variant {
  Variant(CompiledMethod compiled, const std::string& name, ThreadPool& pool, onnx::KnownInputs inputs)
      : sessions(std::move(compiled.program), pool, name),
        report(std::move(compiled.report)),
        known(std::move(inputs)) {}

  runtime::SessionPool sessions;
  Report report;
  // What the inputs must be for it to apply.
  onnx::KnownInputs known;
};

Method::Method(Facts facts, CompiledMethod compiled, ThreadPool& pool)
    : facts_(std::move(facts)),
      pool_(pool),
      signature_(compiled.program->method(facts_.name).signature),
      compile_count_(1) {
  variants_.push_back(
      std::make_shared<Variant>(std::move(compiled), facts_.name, pool_, onnx::KnownInputs()));
}

Method::Method(Facts facts, runtime::Signature signature, LateSource late, ThreadPool& pool)
    : facts_(std::move(facts)), pool_(pool), signature_(std::move(signature)), late_(std::move(late)) {}

Method::~Method() = default;

void Method::run(Feeds feeds, runtime::OutputSink& outputs, runtime::Profile* profile,
                 runtime::State* state) {
  if (!late_) return variants_[0]->sessions.run(feeds, outputs, profile, facts_.path, state);
  std::shared_ptr<Variant> variant = find_variant(feeds);
  if (!variant) variant = specialise(*late_, feeds);
  variant->sessions.run(feeds, outputs, profile, facts_.path, state);
}

std::shared_ptr<Method::Variant> Method::find_variant(Feeds feeds) {
  const std::lock_guard lock(mutex_);
  const auto found = std::find_if(variants_.begin(), variants_.end(),
                                  [&](const auto& variant) { return agree(variant->known, feeds); });
  if (found == variants_.end()) return nullptr;
  std::rotate(variants_.begin(), found, found + 1);
  return variants_.front();
}

std::shared_ptr<Method::Variant> Method::specialise(const LateSource& late, Feeds feeds) {
  // Only the compiled program has the items of sequences and optionals among its inputs.
  std::vector<runtime::Feed> declared(feeds.begin(), feeds.end());
  std::erase_if(declared,
                [&](const runtime::Feed& feed) { return signature_.holder_of(feed.name) != nullptr; });
  std::vector<host::ConstArray> inputs;
  signature_.arrange(declared, inputs);
  const auto input = [&](const std::string& name, bool for_elements) {
    const host::ConstArray* array = find_feed(feeds, name, for_elements);
    if (!array) fail(ErrorCode::invalid_input, "input ", in_quotes(name), " is missing");
    return *array;
  };

  // Another thread's compile must not keep this call from hearing its signal.
  while (compiler_process_.exchange(getpid()) == getpid()) {
    check_signal();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  const auto vacate = [](std::atomic<int>* process) { *process = 0; };
  const std::unique_ptr<std::atomic<int>, decltype(vacate)> turn(&compiler_process_);
  if (std::shared_ptr<Variant> variant = find_variant(feeds)) return variant;

  // Each answer may let the importer get further, and find that it needs another.
  onnx::KnownInputs known = late.known;
  std::variant<ir::Model, onnx::Undecided> imported = onnx::import_model(late.source, known);
  while (const auto* undecided = std::get_if<onnx::Undecided>(&imported)) {
    const auto answers = [&] { return known.values.size() + known.ranks.size() + known.run_shapes.size(); };
    const size_t before = answers();
    for (const std::string& name : undecided->values_needed)
      known.values.emplace(name, host::copy_of(input(name, true)));
    for (const std::string& name : undecided->ranks_needed)
      known.ranks.emplace(name, input(name, false).shape.size());
    for (const std::string& name : undecided->shapes_needed) {
      const std::span<const int64_t> shape = input(name, false).shape;
      known.run_shapes.emplace(name, ir::Ints(shape.begin(), shape.end()));
    }
    ensure(answers() > before, "the importer asks for what it has been told");
    imported = onnx::import_model(late.source, known);
  }
  auto variant = std::make_shared<Variant>(late.compile(std::get<ir::Model>(std::move(imported))),
                                           facts_.name, pool_, std::move(known));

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

const Report& Method::report() const {
  ensure(!late_, "a method that compiles late has no one report");
  return variants_[0]->report;
}

void Method::trim() {
  const std::lock_guard lock(mutex_);
  for (const std::shared_ptr<Variant>& variant : variants_) variant->sessions.trim();
}

backend::Statistics Method::statistics() const {
  const std::shared_ptr<const Variant> variant = latest();
  return variant ? variant->sessions.statistics() : backend::Statistics();
}

int64_t Method::compile_count() const {
  const std::lock_guard lock(mutex_);
  return compile_count_;
}

std::shared_ptr<const Method::Variant> Method::latest() const {
  const std::lock_guard lock(mutex_);
  return variants_.empty() ? nullptr : variants_.front();
}

Description Method::describe(const std::map<std::string, ir::Ints>& shapes) const {
  for (const auto& [name, shape] : shapes) {
    const size_t position = signature_.position_of(name);
    signature_.check(position, {signature_.inputs()[position].dtype.value_or(DType::f32), shape});
  }
  const std::shared_ptr<const Variant> variant = latest();
  if (!variant)
    return {.operator_counts = facts_.operator_counts,
            .footprint = {.why_more = "its graph depends on the data"}};
  const runtime::SessionPool& sessions = variant->sessions;
  try {
    return {facts_.operator_counts, sessions.program().weight_bytes(), variant->report,
            runtime::survey(sessions.program(), sessions.method(), shapes, pool_.threads()),
            footprint_of(sessions.program(), sessions.method(), shapes, pool_.threads())};
  } catch (const Error& error) {
    if (facts_.path.empty()) throw;
    throw error.within(facts_.path);
  }
}

std::string Method::text() const {
  if (const std::shared_ptr<const Variant> variant = latest()) return variant->report.text;
  fail(ErrorCode::invalid_argument, facts_.path, facts_.path.empty() ? "" : ": ",
       "its graph depends on the values or ranks of its inputs; run it once first");
}

}  // namespace sprat::compiler
