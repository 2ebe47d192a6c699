// The part of QNN's binary interface that sprat calls, under our own names. `unused` stands for what we skip.
// docs/qnn-libraries.md says how each declaration was confirmed, and how to compare them with an SDK.
#pragma once

#include <cstdarg>
#include <cstdint>

namespace sprat::qnn::abi {

using Handle = void*;
/// Zero for success. The low 16 bits are the code.
using Status = uint64_t;

enum Code : uint16_t {
  kNotSupported = 1000,
  kNoMemory = 1002,
  kSystemFault = 1003,
  kOtherPlatform = 1006,
  kMismatchedLibraries = 1008,
  kBinaryOfOtherVersion = 5004,
  kBinaryUnreadable = 5005,
  kBinaryOfOtherDevice = 5008,
};

struct Version {
  uint32_t major, minor, patch;
};

inline constexpr uint32_t kHtpBackend = 6;
inline constexpr uint32_t kUnset = 0x7FFFFFFF;

// Tensors

enum TensorUse : uint32_t { kInput = 0, kOutput = 1, kInner = 3, kConstant = 4 };

/// An element type is one of these, plus its bits written as two hexadecimal digits: 0x216 is float16.
enum Family : uint32_t {
  kSigned = 0x000,
  kUnsigned = 0x100,
  kFloat = 0x200,
  kSignedFixed = 0x300,
  kUnsignedFixed = 0x400,
  kBoolean = 0x500,
};

/// A real number is (element + offset) * scale.
struct Step {
  float scale;
  int32_t offset;
};

struct AxisSteps {
  int32_t axis;
  uint32_t count;
  const Step* steps;
};

struct Encoding {
  enum : uint32_t { kGiven = 1 };
  enum : uint32_t { kPerTensor = 0, kPerAxis = 1 };
  uint32_t source = kUnset;
  uint32_t form = kUnset;
  union {
    uint64_t unused[4] = {};
    Step whole;
    AxisSteps along;
  };
};

struct Tensor {
  /// Version 2 only adds fields at the end, so either is read the same way.
  uint32_t version = 1;
  alignas(void*) uint32_t id = 0;
  const char* name = nullptr;
  uint32_t use = kInner;
  /// Dense.
  uint32_t layout = 0;
  uint32_t element = kUnset;
  Encoding encoding;
  uint32_t rank = 0;
  const uint32_t* sizes = nullptr;
  /// Plain host memory.
  uint32_t memory = 0;
  const void* data = nullptr;
  uint32_t bytes = 0;
  uint64_t unused[3] = {};
};

// Operators

struct Scalar {
  uint32_t element;
  /// The value lies in the first bytes.
  uint64_t bits;
};

struct Parameter {
  enum : uint32_t { kScalar = 0, kTensor = 1 };
  uint32_t form = kScalar;
  const char* name = nullptr;
  union {
    Tensor tensor = {};
    Scalar scalar;
  };
};

struct Op {
  uint32_t version = 1;
  const char* name = nullptr;
  const char* package = "qti.aisw";
  const char* type = nullptr;
  uint32_t parameter_count = 0;
  const Parameter* parameters = nullptr;
  uint32_t input_count = 0;
  const Tensor* inputs = nullptr;
  uint32_t output_count = 0;
  const Tensor* outputs = nullptr;
};

// Settings

/// A key and its value, which is a number or the address of a setting of the HTP's own. Calls take lists of
/// their addresses, ended by null. A narrower value is read from the first bytes.
struct Setting {
  uint32_t key = 0;
  uint64_t value = 0;
  uint64_t unused[6] = {};
};
using Settings = const Setting* const*;

/// For a device, a context or a graph.
inline constexpr uint32_t kHtpSetting = 0;
inline constexpr uint32_t kContextPriority = 1;
inline constexpr uint32_t kSignalAborts = 1;

inline constexpr uint32_t kHtpDeviceSoc = 0;
inline constexpr uint32_t kHtpContextSharesWeights = 1;
inline constexpr uint32_t kHtpGraphPrecision = 2;
inline constexpr uint32_t kHtpGraphVtcm = 3;
inline constexpr uint32_t kHalfPrecision = 1;

/// In the order of qnn::Priority.
inline constexpr uint32_t kPriorities[] = {0, 100, 150, 200};

// Clocks

struct Voltages {
  uint32_t given = 1;
  uint32_t least, target, most;
};

enum Voltage : uint32_t {
  kLowVoltage = 0x40,
  kRaisedVoltage = 0x70,
  kTurboVoltage = 0x80,
  kTopVoltage = 0xA0
};

struct ClockVote {
  uint32_t key = 1;
  uint32_t voter = 0;
  uint32_t scaling_given = 1;
  uint32_t scaling = 0;
  /// For speed rather than for power.
  uint32_t policy = 0x10;
  uint32_t wake_time_given = 1;
  uint32_t wake_microseconds = 0;
  uint32_t unused[2] = {};
  Voltages bus, core;
};

struct ClockCalls {
  enum : uint32_t { kKind = 0 };
  uint32_t kind;
  Status (*create_voter)(uint32_t device, uint32_t core, uint32_t* voter);
  Status (*free_voter)(uint32_t voter);
  Status (*vote)(uint32_t voter, const ClockVote* const* votes);
};

// Logs and profiles

enum LogLevel : uint32_t { kLogErrors = 1, kLogWarnings = 2 };
using LogCallback = void (*)(const char* format, uint32_t level, uint64_t time, va_list arguments);

inline constexpr uint32_t kBasicProfile = 1;

struct Event {
  enum : uint32_t { kWholeRun = 400 };
  enum : uint32_t { kMicroseconds = 1 };
  uint32_t kind;
  uint32_t unit;
  uint64_t value;
  const char* name;
};

// Weights that the caller provides. The emulator refuses the call, so no library has confirmed these.

struct WeightRequest {
  uint64_t offset;
  uint64_t bytes;
  /// The NPU itself will read them, so they must lie in a DMA buffer.
  bool for_npu;
};

struct DmaBuffer {
  int32_t descriptor;
  void* data;
};

struct WeightReply {
  DmaBuffer buffer;
  uint64_t start;
  uint64_t bytes;
};

struct WeightReturn {
  DmaBuffer buffer;
  uint64_t bytes;
};

struct WeightCallbacks {
  /// DMA buffers.
  uint32_t kind = 1;
  alignas(void*) uint32_t version = 1;
  Status (*provide)(WeightRequest request, WeightReply* reply, void* user) = nullptr;
  Status (*release)(WeightReturn given, void* user) = nullptr;
  void* user = nullptr;
};

// libQnnHtp.so

/// One that a library lacks is null.
struct Calls {
  void* unused0[1];
  Status (*create_backend)(Handle log, Settings, Handle* backend);
  void* unused1[2];
  Status (*build_id)(const char** id);
  void* unused2[2];
  Status (*validate)(Handle backend, Op op);
  Status (*free_backend)(Handle backend);

  Status (*create_context)(Handle backend, Handle device, Settings, Handle* context);
  void* unused3[1];
  Status (*binary_size)(Handle context, uint64_t* bytes);
  Status (*write_binary)(Handle context, void* to, uint64_t room, uint64_t* written);
  Status (*load_context)(Handle backend, Handle device, Settings, const void* binary, uint64_t bytes,
                         Handle* context, Handle profile);
  Status (*free_context)(Handle context, Handle profile);

  Status (*create_graph)(Handle context, const char* name, Settings, Handle* graph);
  void* unused4[2];
  Status (*add_op)(Handle graph, Op op);
  Status (*finalize)(Handle graph, Handle profile, Handle signal);
  Status (*find_graph)(Handle context, const char* name, Handle* graph);
  Status (*execute)(Handle graph, const Tensor* inputs, uint32_t input_count, Tensor* outputs,
                    uint32_t output_count, Handle profile, Handle signal);
  void* unused5[2];
  /// It sets the id.
  Status (*add_tensor)(Handle graph, Tensor* tensor);

  Status (*create_log)(LogCallback callback, uint32_t level, Handle* log);
  void* unused6[1];
  Status (*free_log)(Handle log);

  Status (*create_profile)(Handle backend, uint32_t level, Handle* profile);
  void* unused7[1];
  Status (*list_events)(Handle profile, const uint64_t** ids, uint32_t* count);
  void* unused8[1];
  Status (*read_event)(uint64_t id, Event* event);
  void* unused9[1];
  Status (*free_profile)(Handle profile);

  void* unused10[4];
  Status (*clock_calls)(const ClockCalls** calls);
  Status (*create_device)(Handle log, Settings, Handle* device);
  void* unused11[2];
  Status (*free_device)(Handle device);

  Status (*create_signal)(Handle backend, Settings, Handle* signal);
  void* unused12[1];
  Status (*raise_signal)(Handle signal);
  Status (*free_signal)(Handle signal);

  Status (*describe)(Status status, const char** text);
  void* unused13[19];
  Status (*load_context_with_callbacks)(Handle backend, Handle device, Settings, const WeightCallbacks*,
                                        const void* binary, uint64_t bytes, Handle* context, Handle profile,
                                        Handle signal);
};

struct Provider {
  uint32_t backend;
  const char* name;
  Version version;
  Version backend_version;
  Calls calls;
};
inline constexpr const char* kProvidersSymbol = "QnnInterface_getProviders";

// libQnnSystem.so, which reads a binary's table of contents

struct GraphEntry {
  uint32_t version;
  const char* name;
  uint32_t input_count;
  const Tensor* inputs;
  uint32_t output_count;
  const Tensor* outputs;
  uint64_t unused[5];
};

struct Contents {
  enum : uint32_t { kVersion = 3 };
  uint32_t version;
  alignas(void*) uint32_t backend;
  const char* build_id;
  uint64_t unused0[9];
  uint32_t graph_count;
  const GraphEntry* graphs;
  uint64_t unused1[3];
  uint32_t soc_model;
};

struct SystemCalls {
  Status (*create_reader)(Handle* reader);
  /// The contents last as long as the reader.
  Status (*read_contents)(Handle reader, const void* binary, uint64_t bytes, const Contents** contents,
                          uint64_t* contents_bytes);
  void* unused[1];
  Status (*free_reader)(Handle reader);
};

struct SystemProvider {
  uint32_t backend;
  const char* name;
  Version version;
  SystemCalls calls;
};
inline constexpr const char* kSystemProvidersSymbol = "QnnSystemInterface_getProviders";

template <class Table>
using ListProviders = Status (*)(const Table* const** providers, uint32_t* count);

}  // namespace sprat::qnn::abi
