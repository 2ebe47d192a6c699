// What a profiled run did: its steps, the data between them, and when each thing happened.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "backend/backend.h"
#include "backend/timeline.h"

namespace sprat::runtime {

struct StepRecord {
  std::string backend;
  backend::StepInfo info;
  double seconds = 0;
};

/// Where the elements of a tensor came from.
struct Provenance {
  static constexpr int32_t kNowhere = -2;
  static constexpr int32_t kCaller = -1;
  /// Or a position in Program::parts().
  int32_t part = kNowhere;
  /// Among that part's outputs, or the method's inputs.
  uint32_t position = 0;
};

/// What stays the same from one call of a bound part to the next.
struct PartListing {
  PartListing(const backend::BoundPart& bound, size_t inputs, size_t outputs);

  std::vector<backend::StepInfo> steps;
  std::vector<backend::StepFlow> flows;
  size_t output_count;

  size_t part = 0;
  std::string backend;
  std::string configuration;
  /// Of its stage's block, those that hold tensors between parts during the call.
  int64_t crossing_bytes = 0;
};

/// A step that runs again, as in a loop, adds its time, flops and bytes to its record.
struct RunRecord {
  /// A long loop would otherwise fill the memory. The sums go on beyond it.
  static constexpr size_t kMostEvents = size_t{1} << 17;

  struct Part {
    std::string backend;
    std::string configuration;
    int64_t calls = 0;
  };
  struct StepDetail {
    size_t part = 0;
    int64_t runs = 0;
    int64_t read_bytes = 0;
    int64_t written_bytes = 0;
    /// The steps and the method's inputs that it has read, and the method's outputs that it wrote.
    std::set<size_t> sources;
    std::set<size_t> inputs;
    std::set<size_t> outputs;
  };
  struct Event {
    /// Its step is a position in `steps`.
    backend::Span span;
    /// For a step, the working memory in use: the session's arena, and the part's on its device.
    int64_t arena_bytes = 0;
    int64_t device_bytes = 0;
  };

  /// By a reading of the clock at each end.
  double seconds = 0;
  /// The arena's size at the end.
  int64_t arena_bytes = 0;
  std::map<size_t, Part> parts;
  /// In the order in which they first ran.
  std::vector<StepRecord> steps;
  std::vector<StepDetail> details;
  /// The own seconds of all but steps, by part (-1 for none) and activity.
  std::map<std::pair<int32_t, backend::Activity>, double> overheads;
  std::vector<Event> events;
  bool has_all_events = true;
};

/// Makes a RunRecord. So as not to slow the run, it only takes notes until the end, or until they are many.
class RunRecorder {
 public:
  /// Forgets the last run, and starts the clock.
  void start();
  backend::Timeline& timeline() { return timeline_; }

  // Each call of a part is these, in this order. `block_bytes` is what the arena holds beside the stage's.
  void begin_call(std::shared_ptr<const PartListing> listing, int64_t block_bytes);
  void add_input(Provenance provenance) { inputs_.push_back(provenance); }
  void end_call();

  /// Stops the clock. A call that has not ended is left out.
  void finish(int64_t arena_bytes);
  /// After that.
  void add_output(size_t position, Provenance provenance);

  const RunRecord& record() const { return record_; }

 private:
  struct Call {
    std::shared_ptr<const PartListing> listing;
    int64_t block_bytes = 0;
    size_t first_input = 0;
    size_t first_span = 0;
    std::optional<size_t> end_span;
  };
  /// A part as it was last called.
  struct KnownPart {
    std::shared_ptr<const PartListing> listing;
    /// Positions in the record's steps: for each of its own, and of those that write each output.
    std::vector<size_t> steps;
    std::vector<std::vector<size_t>> writers;
  };

  void digest();
  void digest(const Call& call);
  const KnownPart& learn(const std::shared_ptr<const PartListing>& listing);
  std::span<const size_t> writers_of(Provenance provenance) const;
  void keep(const RunRecord::Event& event);

  backend::Timeline timeline_;
  std::vector<Call> calls_;
  std::vector<Provenance> inputs_;
  std::map<size_t, KnownPart> known_;
  /// By part, position in it, and kernel: other sizes may choose another.
  std::map<std::tuple<size_t, size_t, std::string>, size_t> positions_;
  RunRecord record_;
};

}  // namespace sprat::runtime
