// What a back end implements. Work is done as early as it can be: a graph is compiled once, bound once for
// each set of sizes, and then run many times.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "backend/device_memory.h"
#include "base/thread_pool.h"
#include "ir/graph.h"

namespace sprat::backend {

/// What the compiler must arrange, through passes, before it offers nodes.
struct Limits {
  bool channels_last = false;
  /// It would rather compute 16-bit floats in float32, between casts.
  bool widen_halves = false;
  /// It has kernels for integer products and for weights of 16 bits or fewer, and wants the graph spelt so.
  bool narrow_weights = false;
  int64_t max_rank = ir::kMaxRank;
};

/// What using a back end costs beyond the work itself, counted in the arithmetic operations that the CPU
/// does in the same time. A part with less work than its calls and transfers cost is not worth running there.
struct Overhead {
  int64_t per_call = 0;
  int64_t per_byte = 0;
};

/// fp16 lets float32 tensors be held in 16 bits, and bf16 lets products round their operands. A back end that
/// lacks the one asked for keeps to fp32.
enum class Precision : uint8_t { fp32, fp16, bf16 };

/// Nodes that a back end runs in one part, or not at all. The verdict stands for each of them, in place of
/// Backend::refusal: an integer machine takes a product between its dequantise and quantise, but none alone.
struct Group {
  std::vector<const ir::Node*> nodes;
  std::optional<std::string> refusal;
};

/// One unit of a part's work, as `inspect` and profiles show it.
struct StepInfo {
  std::string kernel;
  ir::Origin origin;
  /// It runs on the plain loops.
  bool reference = false;
  /// Two for each multiply-add of a product, convolution or attention, as the model states it.
  int64_t flops = 0;
};

/// The data of a step, for profiles.
struct StepFlow {
  /// The steps whose results it reads.
  std::vector<size_t> sources;
  /// Those of the part that it reads and writes.
  std::vector<size_t> inputs;
  std::vector<size_t> outputs;
  /// Of its operands, weights too, and its result: each element once.
  int64_t read_bytes = 0;
  int64_t written_bytes = 0;
  /// Of the part's working memory, wherever that lies, which is in use meanwhile.
  int64_t live_bytes = 0;
};

/// The memory of one run, all owned by the caller. Tensors are dense and naturally aligned, in the order
/// of the part's graph. An output overlaps nothing, but see Part::input_extended_by.
struct RunArguments {
  std::span<const std::byte* const> inputs;
  std::span<std::byte* const> outputs;
  /// workspace_bytes() of it, aligned to kAlignment. Nothing in it lasts from run to run.
  std::byte* workspace = nullptr;
  ThreadPool* pool = nullptr;
  /// For a part with a space, one an input or output: its memory there, or null if it is the host's, above.
  std::span<DeviceMemory* const> device_inputs;
  std::span<DeviceMemory* const> device_outputs;
};

/// A part with its sizes known. Used by one thread at a time; the Part outlives it.
class BoundPart {
 public:
  virtual ~BoundPart() = default;
  virtual int64_t workspace_bytes() const = 0;
  virtual std::vector<StepInfo> steps() const = 0;
  /// One for each step: see step_flows.h. With none, each step is taken to touch every input and output.
  virtual std::vector<StepFlow> flows() const { return {}; }
  /// Allocates nothing. A fault in the data throws invalid_input, naming the node. It tells timeline.h when
  /// its steps and transfers happen.
  virtual void run(const RunArguments& arguments) = 0;
  /// Becomes what its part would bind for these sizes, where that is quicker than binding anew. If it gives
  /// false or throws, it is good for nothing but to be destroyed.
  virtual bool rebind(const ir::Bindings& /*sizes*/) { return false; }
};

/// A compiled graph with its packed weights. Immutable, and safe from any thread.
class Part {
 public:
  virtual ~Part() = default;
  /// `sizes` binds every symbol of the graph and meets its requirements. Runs use a pool of `threads`.
  virtual std::unique_ptr<BoundPart> bind(const ir::Bindings& sizes, int threads) const = 0;
  /// Where its inputs and outputs may lie, besides on the host.
  virtual const MemorySpace* space() const { return nullptr; }
  /// An input whose bytes are the first of this output's. A run may give the two one address, and the part
  /// then writes only the rest.
  virtual std::optional<size_t> input_extended_by(size_t /*output*/) const { return std::nullopt; }
  /// How much of Context::table_bytes a run with these sizes is expected to read.
  virtual int64_t table_bytes(const ir::Bindings& /*sizes*/) const { return 0; }
  /// The memory of its device that a run with these sizes works in, weights aside.
  virtual int64_t device_bytes(const ir::Bindings& /*sizes*/) const { return 0; }
};

/// A run of constant bytes, in whatever layout the back end reads.
struct SavedWeight {
  /// The context's own memory.
  std::span<const std::byte> bytes;
  /// Those that read it, ascending.
  std::vector<size_t> parts;
};

struct SavedContext {
  /// All but the weights, which it names by their positions. Later releases must be able to load it.
  std::vector<std::byte> code;
  std::vector<SavedWeight> weights;
};

/// What one loaded program has on one back end: its parts, and the weights that they share. The back end
/// outlives it.
class Context {
 public:
  virtual ~Context() = default;
  /// In the order in which they were compiled.
  virtual const Part& part(size_t index) const = 0;
  virtual int64_t weight_bytes() const = 0;
  /// Of those, the tables of which a run reads only some rows.
  virtual int64_t table_bytes() const { return 0; }
  /// If its device holds the weights in the host's place: those of the parts that have been bound.
  virtual std::optional<int64_t> device_weight_bytes() const { return std::nullopt; }
  /// Frees the working memory that its device keeps between runs.
  virtual void trim() const {}
  /// The same parts give the same bytes, whether they were compiled or loaded.
  virtual SavedContext save() const { fail(ErrorCode::unsupported, "this back end cannot save its parts"); }
};

struct LoadArguments {
  /// Read only during the call. Its checksum was right, but it is trusted no further.
  std::span<const std::byte> code;
  /// Each is aligned to kAlignment, and outlives the context. Reading one brings it into memory.
  std::span<const std::span<const std::byte>> weights;
  /// To be told why the parts will load or run more slowly here than they could. It may throw.
  std::function<void(const std::string& reason)> suboptimal;
  /// The weights lie in the caller's own buffers, which a device may be able to share.
  bool is_provided = false;
};

/// What a loaded part takes for granted, so that the loader can check it against the calls of the part.
struct PartInterface {
  std::vector<ir::TensorType> inputs;
  std::vector<ir::TensorType> outputs;
  /// All that it reads.
  std::vector<ir::Symbol> symbols;
  std::vector<ir::Requirement> requirements;
};

struct LoadedContext {
  std::unique_ptr<const Context> context;
  std::vector<PartInterface> parts;
};

/// An open device, with whatever library, logger and handle it needs. It is made by the registry, shared by
/// all compiles and programs, and safe from any thread.
class Backend {
 public:
  virtual ~Backend() = default;
  virtual std::string_view name() const = 0;
  /// The text that opens it again, in its one spelling: see Configuration.
  virtual std::string configuration() const { return std::string(name()); }
  /// The same without the options that concern only this process, as a binary stores it.
  virtual std::string stored_configuration() const { return configuration(); }
  virtual Limits limits() const = 0;
  virtual Overhead overhead() const { return {}; }
  /// Whether it would hold float32 tensors in float16, with that type's range.
  virtual bool holds_halves(Precision /*precision*/) const { return false; }

  /// Why it will not run this node, or nothing if it will. A refused composite is offered again in pieces.
  virtual std::optional<std::string> refusal(const ir::Node& node) const = 0;
  /// Those of one graph, without its regions. They may overlap.
  virtual std::vector<Group> groups(const ir::Graph& /*graph*/) const { return {}; }

  /// Compiles all of a program's parts together, so that they can share weights. It takes the graphs, so
  /// that it can let go of each constant once that is packed. They hold only nodes that it accepted.
  virtual std::unique_ptr<const Context> compile(std::vector<ir::Graph> parts, ThreadPool& pool,
                                                 Precision precision) const = 0;

  /// Undoes Context::save. Throws damaged_binary, other_version, or other_device if this one cannot run it.
  virtual LoadedContext load(const LoadArguments& /*arguments*/) const {
    fail(ErrorCode::unsupported, "this back end cannot load saved parts");
  }
};

/// In order of preference.
using Backends = std::span<const std::shared_ptr<const Backend>>;

}  // namespace sprat::backend
