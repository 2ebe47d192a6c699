#include "runtime/run_record.h"

#include <numeric>

namespace sprat::runtime {

using backend::Activity;

PartListing::PartListing(const backend::BoundPart& bound, size_t inputs, size_t outputs)
    : steps(bound.steps()), flows(bound.flows()), output_count(outputs) {
  if (!flows.empty()) return;
  backend::StepFlow opaque = {.inputs = std::vector<size_t>(inputs), .outputs = std::vector<size_t>(outputs)};
  std::iota(opaque.inputs.begin(), opaque.inputs.end(), 0);
  std::iota(opaque.outputs.begin(), opaque.outputs.end(), 0);
  flows.assign(steps.size(), opaque);
}

void RunRecorder::start() {
  constexpr size_t kUsualCalls = 16;
  *this = {};
  calls_.reserve(kUsualCalls);
  inputs_.reserve(kUsualCalls);
  timeline_.start();
}

void RunRecorder::begin_call(std::shared_ptr<const PartListing> listing, int64_t block_bytes) {
  timeline_.part = static_cast<int32_t>(listing->part);
  calls_.push_back({std::move(listing), block_bytes, inputs_.size(), timeline_.spans.size()});
}

void RunRecorder::end_call() {
  calls_.back().end_span = timeline_.spans.size();
  timeline_.part = -1;
  if (timeline_.spans.size() < RunRecord::kMostEvents) return;
  const backend::ActivityTimer timer(Activity::profiling);
  digest();
}

void RunRecorder::finish(int64_t arena_bytes) {
  record_.seconds = timeline_.now();
  record_.arena_bytes = arena_bytes;
  digest();
}

void RunRecorder::add_output(size_t position, Provenance provenance) {
  for (const size_t step : writers_of(provenance)) record_.details[step].outputs.insert(position);
}

void RunRecorder::digest() {
  for (const backend::Span& span : timeline_.spans) {
    if (span.activity == Activity::step) continue;
    record_.overheads[{span.part, span.activity}] += span.own_seconds;
    keep({span});
  }
  for (const Call& call : calls_) digest(call);
  record_.has_all_events = record_.has_all_events && timeline_.spans.size() < RunRecord::kMostEvents;
  timeline_.spans.clear();
  calls_.clear();
  inputs_.clear();
}

void RunRecorder::digest(const Call& call) {
  if (!call.end_span) return;
  const PartListing& listing = *call.listing;
  const std::vector<size_t>& steps = learn(call.listing).steps;
  ++record_.parts[listing.part].calls;
  for (size_t i = 0; i < steps.size(); ++i) {
    const backend::StepFlow& flow = listing.flows[i];
    RunRecord::StepDetail& detail = record_.details[steps[i]];
    record_.steps[steps[i]].info.flops += listing.steps[i].flops;
    ++detail.runs;
    detail.read_bytes += flow.read_bytes;
    detail.written_bytes += flow.written_bytes;
    for (const size_t input : flow.inputs) {
      const Provenance provenance = inputs_[call.first_input + input];
      if (provenance.part == Provenance::kCaller) detail.inputs.insert(provenance.position);
      for (const size_t writer : writers_of(provenance)) detail.sources.insert(writer);
    }
  }
  for (size_t i = call.first_span; i < *call.end_span; ++i) {
    RunRecord::Event event = {timeline_.spans[i], call.block_bytes + listing.crossing_bytes};
    backend::Span& span = event.span;
    if (span.activity != Activity::step) continue;
    (span.on_device ? event.device_bytes : event.arena_bytes) += listing.flows[span.step].live_bytes;
    span.step = steps[span.step];
    record_.steps[span.step].seconds += span.seconds;
    keep(event);
  }
}

const RunRecorder::KnownPart& RunRecorder::learn(const std::shared_ptr<const PartListing>& listing) {
  KnownPart& known = known_[listing->part];
  if (known.listing == listing) return known;
  known = {listing, {}, std::vector<std::vector<size_t>>(listing->output_count)};
  record_.parts.try_emplace(listing->part, RunRecord::Part{listing->backend, listing->configuration});
  for (size_t i = 0; i < listing->steps.size(); ++i) {
    const backend::StepInfo& info = listing->steps[i];
    const auto [entry, is_new] =
        positions_.try_emplace({listing->part, i, info.kernel}, record_.steps.size());
    known.steps.push_back(entry->second);
    if (!is_new) continue;
    record_.steps.push_back({listing->backend, {info.kernel, info.origin, info.reference}});
    record_.details.push_back({listing->part});
  }
  for (size_t i = 0; i < known.steps.size(); ++i) {
    const backend::StepFlow& flow = listing->flows[i];
    for (const size_t source : flow.sources)
      record_.details[known.steps[i]].sources.insert(known.steps[source]);
    for (const size_t output : flow.outputs) known.writers[output].push_back(known.steps[i]);
  }
  return known;
}

std::span<const size_t> RunRecorder::writers_of(Provenance provenance) const {
  const auto known = provenance.part < 0 ? known_.end() : known_.find(provenance.part);
  if (known == known_.end()) return {};
  return known->second.writers[provenance.position];
}

void RunRecorder::keep(const RunRecord::Event& event) {
  if (record_.has_all_events) record_.events.push_back(event);
}

}  // namespace sprat::runtime
