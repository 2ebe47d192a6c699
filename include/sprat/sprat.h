/* sprat's C API: compile ONNX models, save and load context binaries, and run them. It is C99.
 *
 * These rules hold for every function, unless it says otherwise.
 *
 * Errors     A call that fails returns a status other than SPRAT_OK, sets sprat_error_message(), leaves the
 *            handle that it would have made null, and leaks nothing.
 * Handles    You own each handle that you are given, until you pass it to sprat_release. A handle is looked
 *            up and never dereferenced: one that is null, released, of another kind or from another copy of
 *            the library gives SPRAT_INVALID_HANDLE.
 * Arguments  What they point at stays yours, and is not used once the call has returned. Text is UTF-8 and
 *            ends with a NUL. An array may be null if its count is 0.
 * Threads    Any thread may call any function at any time, though not from the handler of a POSIX signal.
 *            A session, a state, a signal and a profile each serve one call at a time, and refuse a second.
 * Callbacks  They get your `user` pointer first. What else they get lasts until they return. They must
 *            return, not throw or jump. They may call the library.
 * Structs    One that begins with `struct_size` may grow in later releases; no other will change. In yours,
 *            set it to the struct's sizeof, and zero the fields that you do not use. A library that is
 *            older than your header gives SPRAT_UNSUPPORTED if you set a field that it lacks. A null pointer
 *            to options means the defaults.
 */
#ifndef SPRAT_SPRAT_H
#define SPRAT_SPRAT_H

#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
#define SPRAT_EXPORT __attribute__((visibility("default")))
#else
#define SPRAT_EXPORT
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Statuses ---- */

/* Later releases may add more, here and to every other list of constants. */
typedef int32_t sprat_status;
enum {
  SPRAT_OK = 0,
  SPRAT_INVALID_ARGUMENT = 1,
  SPRAT_INVALID_MODEL = 2,         /* The ONNX file is malformed. */
  SPRAT_UNSUPPORTED = 3,           /* The request is valid, but this library cannot do it. */
  SPRAT_INVALID_INPUT = 4,         /* A run's inputs do not fit the model. */
  SPRAT_IO = 5,                    /* A file cannot be read or written. */
  SPRAT_OUT_OF_MEMORY = 6,         /* The machine's, a session's limit, or a compile's budget. */
  SPRAT_INVALID_HANDLE = 7,        /* See "Handles" above. */
  SPRAT_INVALID_CONFIGURATION = 8, /* A sprat_config has an unknown kind or a bad value. */
  SPRAT_DAMAGED_BINARY = 9,        /* It is cut short or changed, or is no context binary. */
  SPRAT_OTHER_VERSION = 10,        /* The binary's format is one that this release does not read. */
  SPRAT_OTHER_DEVICE = 11,         /* The binary is for another device or configuration. */
  SPRAT_SUBOPTIMAL = 12,           /* The binary would run slowly here, and SPRAT_CONFIG_STRICT is set. */
  SPRAT_PROFILE_UNAVAILABLE = 13,  /* Another call is using the profile. */
  SPRAT_ABORTED = 14,
  SPRAT_TIMED_OUT = 15,
  SPRAT_INTERNAL = 16,        /* A bug in sprat. */
  SPRAT_DEVICE_FAILED = 17,   /* A device is missing, lost or retired, or its driver refused the work. */
  SPRAT_SELF_TEST_FAILED = 18 /* The program's samples gave wrong results here. */
};

/* Such as "damaged_binary", or "unknown". The text is static. */
SPRAT_EXPORT const char* sprat_status_name(sprat_status status);

/* The place, the cause and the way out, for the last call that failed on this thread. Never null. The text
 * is the library's, and lasts until another call fails on this thread or the thread ends. */
SPRAT_EXPORT const char* sprat_error_message(void);

/* The library's release, such as "0.1.0". The text is static. */
SPRAT_EXPORT const char* sprat_version(void);

/* ---- Handles ---- */

typedef struct sprat_program sprat_program;       /* Compiled methods over one set of weights. Immutable. */
typedef struct sprat_session sprat_session;       /* The working memory for running one method. */
typedef struct sprat_state sprat_state;           /* Tensors that last from run to run. */
typedef struct sprat_summary sprat_summary;       /* What a binary says of itself. */
typedef struct sprat_device sprat_device;         /* An open back end. */
typedef struct sprat_warm_scope sprat_warm_scope; /* Keeps devices open. */
typedef struct sprat_signal sprat_signal;         /* Ends a compile, load or run early. */
typedef struct sprat_profile sprat_profile;       /* Where the time of a compile, load or run went. */
typedef struct sprat_value sprat_value;           /* Bytes on a device. */
typedef struct sprat_batch sprat_batch;           /* A run of your own shaders. */

/* Gives up a handle of any kind. Null is allowed, as it is by free(). The order does not matter, and neither
 * do calls in progress: an object lives until the last handle, object or call that uses it is gone. */
SPRAT_EXPORT sprat_status sprat_release(void* handle);

/* ---- Tensors ---- */

/* The numbers are ONNX's. A SPRAT_BOOL is a byte that holds 0 or 1. */
typedef int32_t sprat_dtype;
enum {
  SPRAT_FLOAT32 = 1,
  SPRAT_UINT8 = 2,
  SPRAT_INT8 = 3,
  SPRAT_UINT16 = 4,
  SPRAT_INT16 = 5,
  SPRAT_INT32 = 6,
  SPRAT_INT64 = 7,
  SPRAT_BOOL = 9,
  SPRAT_FLOAT16 = 10,
  SPRAT_FLOAT64 = 11,
  SPRAT_UINT32 = 12,
  SPRAT_UINT64 = 13,
  SPRAT_BFLOAT16 = 16
};

/* NumPy's name, such as "float32", or "unknown". The text is static. */
SPRAT_EXPORT const char* sprat_dtype_name(sprat_dtype dtype);
/* The bytes of one element, or 0 for an unknown type. */
SPRAT_EXPORT size_t sprat_dtype_size(sprat_dtype dtype);

enum {
  SPRAT_MAX_RANK = 16, /* The room for sizes in a struct. */
  SPRAT_DYNAMIC = -1   /* A size that only a run decides. */
};

/* Elements are dense, row-major and aligned to their size, in inputs and outputs alike. */
typedef struct sprat_input {
  const char* name; /* Null means the input whose position this has in its array. */
  const void* data;
  size_t bytes; /* Exactly what the type and shape need. */
  sprat_dtype dtype;
  size_t rank;
  int64_t shape[SPRAT_MAX_RANK];
  sprat_value* value; /* If not null, the elements are at its start, and `data` is null. */
} sprat_input;

typedef struct sprat_output {
  const char* name; /* Null means the output whose position this has in its array. */
  /* Your memory, which overlaps no input or other output. If it is null the session uses its own, which
   * suits an output whose size depends on the data. That lasts until the session's next run, trim or
   * release, so it cannot be an input of that run. */
  void* buffer;
  size_t capacity;
  sprat_value* value; /* If not null, the output stays there, and `buffer` and `data` are null. */

  /* The run sets the rest. If the buffer is too small it fails with SPRAT_INVALID_ARGUMENT, and still sets
   * that output's bytes, type and shape. */
  const void* data; /* `buffer`, or the session's memory. Null after a run that began and failed. */
  size_t bytes;
  sprat_dtype dtype;
  size_t rank;
  int64_t shape[SPRAT_MAX_RANK];
} sprat_output;

/* ---- Configuration ---- */

typedef int32_t sprat_config_kind;
enum {
  SPRAT_CONFIG_THREADS = 1,        /* For a program's sessions to share. 0, the default, means all cores. */
  SPRAT_CONFIG_MEMORY_LIMIT = 2,   /* Bytes of working memory for each session. 0, the default, means any. */
  SPRAT_CONFIG_STRICT = 3,         /* 1 refuses a suboptimal binary. 0, the default, logs a warning. */
  SPRAT_CONFIG_VERIFY_WEIGHTS = 4, /* 1 makes a load read all weights and check them. The default is 0. */
  SPRAT_CONFIG_SEED = 5            /* 0 or more. Each session then draws the same random numbers. */
};

/* In a list, the last of a kind wins. A binary stores those that it was compiled with, and a load takes from
 * there each kind that its own list lacks. */
typedef struct sprat_config {
  sprat_config_kind kind;
  int64_t value;
} sprat_config;

/* ---- Signals ---- */

/* A call holds its signal from start to end, an asynchronous one until just before its callback. Another
 * call with that signal meanwhile gives SPRAT_INVALID_ARGUMENT. */
SPRAT_EXPORT sprat_status sprat_signal_create(sprat_signal** signal);
/* Ends the call that holds it with SPRAT_ABORTED, and every later one until it is reset. Does not wait. */
SPRAT_EXPORT sprat_status sprat_signal_abort(sprat_signal* signal);
/* Undoes an abort. The timeout stays. */
SPRAT_EXPORT sprat_status sprat_signal_reset(sprat_signal* signal);
/* Each later call ends with SPRAT_TIMED_OUT that long after its start. 0, the default, means never. */
SPRAT_EXPORT sprat_status sprat_signal_set_timeout(sprat_signal* signal, double seconds);

/* ---- Profiles ---- */

/* A phase of a compile or load, or a step of a run. */
typedef struct sprat_profile_event {
  size_t struct_size;
  const char* name;    /* Of the phase, or of the step's kernel. */
  const char* backend; /* Where the step ran. Null for a phase. */
  double seconds;      /* For all its repeats together, as in a loop. */
  int64_t flops;
  /* The names and the types of the ONNX nodes that the step stands for. */
  const char* const* nodes;
  const char* const* op_types;
  size_t node_count;
} sprat_profile_event;

typedef void (*sprat_profile_visitor)(void* user, const sprat_profile_event* event);

/* A call empties its profile and holds it, for as long as it would a signal. Any other use meanwhile gives
 * SPRAT_PROFILE_UNAVAILABLE. */
SPRAT_EXPORT sprat_status sprat_profile_create(sprat_profile** profile);
/* Calls `visit` on this thread for each event of the profile's last call, in order. */
SPRAT_EXPORT sprat_status sprat_profile_visit(sprat_profile* profile, sprat_profile_visitor visit,
                                              void* user);

/* ---- Devices ---- */

/* The process has one device for each configuration, such as "cpu" or "reference:max_rank=4". It opens with
 * its first user and closes with its last. Null means "cpu". */
SPRAT_EXPORT sprat_status sprat_device_open(const char* configuration, sprat_device** device);

/* Until the scope is released no device closes, so a series of compiles and loads opens each only once. */
SPRAT_EXPORT sprat_status sprat_keep_warm(sprat_warm_scope** scope);

/* Since the process began. */
typedef struct sprat_device_counters {
  size_t struct_size;
  const char* configuration;
  int64_t opened;
  int64_t closed;
  int64_t failed;
  int64_t reused;
  int64_t contexts_created; /* A context is what one program has on one device. */
  int64_t contexts_freed;
} sprat_device_counters;

typedef void (*sprat_counters_visitor)(void* user, const sprat_device_counters* counters);

/* Calls `visit` on this thread for each configuration that was ever asked for. */
SPRAT_EXPORT sprat_status sprat_device_counters_visit(sprat_counters_visitor visit, void* user);

/* ---- Compiling ---- */

typedef struct sprat_shape {
  const char* name; /* Of an input. */
  size_t rank;
  int64_t shape[SPRAT_MAX_RANK]; /* A dynamic size may stay SPRAT_DYNAMIC. */
} sprat_shape;

/* Makes an output the next value of an input, which may be another method's. Each * in `input` stands for
 * what the one in its place in `output` matches. */
typedef struct sprat_tie {
  const char* output;
  const char* input;
} sprat_tie;

/* An ONNX model, to become one method of a program. */
typedef struct sprat_model {
  size_t struct_size;
  const char* method; /* Null means "main". */
  /* Either a file, which must not be overwritten while the program lives; or its bytes, which are copied. */
  const char* path;
  const void* data;
  size_t bytes;
  /* Fixes the shapes of some inputs. */
  const sprat_shape* shapes;
  size_t shape_count;
  /* Fixes the values of some inputs, by name. The method then lacks those inputs. */
  const sprat_input* values;
  size_t value_count;
  /* Names of nodes' results. The first become further outputs. The second become further inputs, which later
   * nodes read in their place. */
  const char* const* exposed;
  size_t exposed_count;
  const char* const* overridden;
  size_t overridden_count;
  /* This method then lacks those outputs, and every method those inputs: they are in a sprat_state. */
  const sprat_tie* ties;
  size_t tie_count;
  /* If any, the only outputs to keep, tied ones too. What serves only the others is not computed. A `*`
   * stands for any text. */
  const char* const* outputs;
  size_t output_count;
  /* For the self-test, the values of any of the inputs, by name. The others are made up from a fixed seed. */
  const sprat_input* self_test_inputs;
  size_t self_test_input_count;
} sprat_model;

typedef int32_t sprat_rule_kind;
enum {
  SPRAT_RULE_PIN = 1,     /* The nodes run on the back end `target`, or the compile fails. */
  SPRAT_RULE_EXCLUDE = 2, /* The nodes do not run on the back end `target`. */
  SPRAT_RULE_GROUP = 3,   /* The nodes join the group `target`, which is never split between parts. */
  /* The nodes are computed in float32, on the next back end if need be. `target` is not read. */
  SPRAT_RULE_KEEP_FP32 = 4
};

typedef struct sprat_rule {
  sprat_rule_kind kind;
  const char* nodes; /* A node's name, or a pattern with * and ?. */
  const char* target;
} sprat_rule;

/* FP16 lets a GPU hold float32 tensors in 16 bits. BF16 lets the CPU round the operands of products and
 * convolutions to bfloat16. Sums are float32 in every case. */
typedef int32_t sprat_precision;
enum { SPRAT_PRECISION_FP32 = 0, SPRAT_PRECISION_FP16 = 1, SPRAT_PRECISION_BF16 = 2 };

typedef struct sprat_compile_options {
  size_t struct_size;
  const sprat_config* config;
  size_t config_count;
  sprat_profile* profile;
  sprat_signal* signal;
  /* Configurations as for sprat_device_open, in order of preference. None means "cpu". */
  const char* const* backends;
  size_t backend_count;
  const sprat_rule* rules;
  size_t rule_count;
  int32_t cpu_fallback;     /* Not 0: the binary can also run the other back ends' parts on the CPU. */
  int32_t keep_small_parts; /* Not 0: delegates even the parts too small to repay their transfers. */
  /* A folder that keeps compiled programs, for any number of processes; and the most that it may hold, where
   * 0 means 4 GiB. */
  const char* cache_folder;
  int64_t cache_bytes;
  /* Each stands in for the entry of `backends` that is just its name, such as "vulkan". */
  sprat_device* const* devices;
  size_t device_count;
  sprat_precision precision;
  /* Not 0: the program carries a sample run of each method, with the results that the CPU gives in float32,
   * for sprat_self_test. The compile gives SPRAT_SELF_TEST_FAILED if that fails on this machine. */
  int32_t self_test;
  double self_test_tolerance; /* Relative. 0 means one that suits the precision. */
  /* Not 0: the most bytes that a run may need, weights included. Nodes are ordered to lower the peak, and a
   * model that cannot fit gives SPRAT_OUT_OF_MEMORY. See docs/memory.md. */
  int64_t max_memory;
} sprat_compile_options;

/* Makes one program of the models, which stores their equal weights once. It gives SPRAT_UNSUPPORTED in the
 * runtime-only library, and for a model whose graph depends on a value or a rank that you have not fixed. */
SPRAT_EXPORT sprat_status sprat_compile(const sprat_model* models, size_t model_count,
                                        const sprat_compile_options* options, sprat_program** program);

/* ---- Saving ---- */

/* Writes a context binary. A file at `path` stays as it was until the new one is whole. Here and below,
 * `signal` may be null. A program that came from a provider is saved without its self-test, which logs a
 * warning, and without a CPU fallback that it does not run on. */
SPRAT_EXPORT sprat_status sprat_save(sprat_program* program, const char* path, sprat_signal* signal);

/* Sets `*bytes` to the binary's size, and writes it to `buffer` unless that is null. A buffer that is too
 * small gives SPRAT_INVALID_ARGUMENT. */
SPRAT_EXPORT sprat_status sprat_save_to_memory(sprat_program* program, void* buffer, size_t capacity,
                                               sprat_signal* signal, size_t* bytes);

/* ---- Where a binary is ---- */

enum {
  SPRAT_HEADER_BYTES = 64, /* All that sprat_structure_bytes reads. */
  SPRAT_ALIGNMENT = 64,    /* Of a binary in memory. */
  SPRAT_SHARED = -1        /* In place of a method: several read the section. */
};

/* A binary is its structure, then sections of weights. This reads the structure's length from the header. */
SPRAT_EXPORT sprat_status sprat_structure_bytes(const void* header, size_t header_bytes, size_t* bytes);

typedef struct sprat_section {
  size_t struct_size;
  size_t index;
  int64_t offset; /* From the start of the binary. */
  int64_t bytes;
  int64_t alignment;    /* That its memory must have. */
  int64_t method;       /* The index of the only method that reads it, or SPRAT_SHARED. */
  int32_t is_self_test; /* Not 0: it holds the samples, which only sprat_self_test reads. */
} sprat_section;

/* Where you have put a section: at `data`, or if that is null at `offset` in the file `descriptor`, such as a
 * memfd or a DMA buffer. It is read in place, so it stays valid and unchanged until its release. */
typedef struct sprat_weights {
  const void* data;
  int descriptor;
  int64_t offset;
  int64_t bytes; /* How many are there: at least the section's. */
} sprat_weights;

/* Called at most once for each section, in order, on the thread that loads. `weights` comes empty, with a
 * descriptor of -1. Return SPRAT_OK, or the status that the load shall fail with. The self-test's section is
 * the exception: no load asks for it, and each sprat_self_test asks for it and releases it, on its thread. */
typedef sprat_status (*sprat_provide_callback)(void* user, const sprat_section* section,
                                               sprat_weights* weights);

/* Called exactly once for each SPRAT_OK from the provider, with what that gave, once nothing reads it: before
 * a load reports its failure or cancellation, and otherwise at the latest when the program's life ends, on
 * the thread that ends it. */
typedef void (*sprat_release_callback)(void* user, const sprat_section* section,
                                       const sprat_weights* weights);

typedef int32_t sprat_source_kind;
enum {
  /* `path`. The file is mapped, so processes share its pages. Replace it by rename, never in place. */
  SPRAT_FROM_PATH = 1,
  /* `descriptor` and `offset`. It is mapped too, and you may close it when the call returns. An offset that
   * is no multiple of SPRAT_ALIGNMENT is suboptimal, since the weights must then be copied. */
  SPRAT_FROM_DESCRIPTOR = 2,
  /* `data` and `bytes`. A load reads them in place: they are aligned to SPRAT_ALIGNMENT, and stay valid and
   * unchanged for the life of the program, which its sessions prolong. */
  SPRAT_FROM_MEMORY = 3,
  /* `data` and `bytes` hold the structure alone. `provide`, `release` and `user` bring the weights. */
  SPRAT_FROM_PROVIDER = 4
};

typedef struct sprat_source {
  size_t struct_size;
  sprat_source_kind kind;
  int descriptor;
  int64_t offset;
  const char* path;
  const void* data;
  size_t bytes;
  sprat_provide_callback provide;
  sprat_release_callback release;
  void* user;
} sprat_source;

/* ---- Loading ---- */

typedef struct sprat_load_options {
  size_t struct_size;
  const sprat_config* config;
  size_t config_count;
  sprat_profile* profile;
  sprat_signal* signal;
  /* Each stands in for the binary's own configuration of that back end. Any others open as needed. */
  sprat_device* const* devices;
  size_t device_count;
  /* Not 0: all runs on the CPU, and no other device is opened. A binary that was compiled for another without
   * `cpu_fallback` gives SPRAT_OTHER_DEVICE. */
  int32_t use_fallback;
  int32_t reserved; /* 0. */
} sprat_load_options;

SPRAT_EXPORT sprat_status sprat_load(const sprat_source* source, const sprat_load_options* options,
                                     sprat_program** program);

/* With SPRAT_OK, the message is empty and you own the program. Otherwise the program is null. */
typedef void (*sprat_load_callback)(void* user, sprat_status status, const char* message,
                                    sprat_program* program);

/* Checks the arguments, takes the signal and the profile, and loads on a new thread. If it returns SPRAT_OK,
 * and only then, that thread calls `done` once, perhaps before this returns. By then the signal and the
 * profile are free again. */
SPRAT_EXPORT sprat_status sprat_load_async(const sprat_source* source, const sprat_load_options* options,
                                           sprat_load_callback done, void* user);

/* ---- Asking about a binary or a program ---- */

typedef struct sprat_tensor_info {
  size_t struct_size;
  const char* name;
  sprat_dtype dtype;
  size_t rank;
  const int64_t* shape;          /* A size may be SPRAT_DYNAMIC. */
  const char* const* size_names; /* For each axis: what the model calls its dynamic size, or null. */
  int64_t bytes;                 /* SPRAT_DYNAMIC if any size is. */
  /* Empty for a plain tensor. Else what this one carries, such as "string" or "int4": see docs/types.md. */
  const char* form;
} sprat_tensor_info;

typedef struct sprat_method_info {
  size_t struct_size;
  const char* name;
  const sprat_tensor_info* const* inputs;
  size_t input_count;
  const sprat_tensor_info* const* outputs;
  size_t output_count;
} sprat_method_info;

/* A device that parts were compiled for. */
typedef struct sprat_need {
  size_t struct_size;
  const char* configuration;
  int32_t has_cpu_fallback;
  int64_t parts;
} sprat_need;

typedef struct sprat_property {
  const char* name;
  const char* value;
} sprat_property;

typedef struct sprat_info {
  size_t struct_size;
  const sprat_method_info* const* methods;
  size_t method_count;
  const sprat_need* const* needs;
  size_t need_count;
  const sprat_config* config; /* The kinds that are set, each once. */
  size_t config_count;
  const sprat_property* compile_options; /* What else it was compiled with, for people to read. */
  size_t compile_option_count;
  int32_t has_self_test;
  /* The rest describes a binary, and is zero for a program. */
  int64_t format_version;
  int64_t structure_bytes;
  int64_t total_bytes;
  const sprat_section* const* sections;
  size_t section_count;
} sprat_info;

/* Reads a binary's structure alone, so that is enough in memory, at any alignment. It opens no device and
 * calls no provider. */
SPRAT_EXPORT sprat_status sprat_summarize(const sprat_source* source, sprat_summary** summary);

/* `*info`, and all that it points at, is the library's. It lasts until you release that handle. */
SPRAT_EXPORT sprat_status sprat_summary_info(sprat_summary* summary, const sprat_info** info);
SPRAT_EXPORT sprat_status sprat_program_info(sprat_program* program, const sprat_info** info);

/* Checks all the checksums of a whole binary, the weights' too. It opens no device. For a provider's weights,
 * load with SPRAT_CONFIG_VERIFY_WEIGHTS instead. */
SPRAT_EXPORT sprat_status sprat_verify(const sprat_source* source, sprat_signal* signal);

/* Runs the samples that the program was compiled with, on the devices that it has here. Wrong results give
 * SPRAT_SELF_TEST_FAILED, and the message says which and by how much; a driver that refuses the work gives
 * SPRAT_DEVICE_FAILED. After either, load again with `use_fallback`. A program without a self-test gives
 * SPRAT_INVALID_ARGUMENT. It touches no session or state of yours. */
SPRAT_EXPORT sprat_status sprat_self_test(sprat_program* program, sprat_signal* signal);

/* ---- Running ---- */

/* Threads that run at once need a session each. A null `method` means the only one, or else "main". */
SPRAT_EXPORT sprat_status sprat_session_create(sprat_program* program, const char* method,
                                               sprat_session** session);

typedef struct sprat_run_options {
  size_t struct_size;
  sprat_profile* profile;
  sprat_signal* signal;
  sprat_state* state; /* For a method with tied inputs or outputs. Only a run that succeeds changes it. */
} sprat_run_options;

/* Takes each of the method's inputs and outputs once, and reads and writes their elements in place. With
 * sizes that the session has met lately and no profile, it allocates nothing. After a failure the buffers
 * hold nothing of use, and the session is as good as before. While it runs, any other call on the session
 * but sprat_release gives SPRAT_INVALID_ARGUMENT. */
SPRAT_EXPORT sprat_status sprat_run(sprat_session* session, const sprat_input* inputs, size_t input_count,
                                    sprat_output* outputs, size_t output_count,
                                    const sprat_run_options* options);

/* With SPRAT_OK, the message is empty. */
typedef void (*sprat_run_callback)(void* user, sprat_status status, const char* message);

/* As sprat_run, on a new thread, by the rules of sprat_load_async. Leave the inputs' elements, the array
 * `outputs` and its buffers alone until `done` is called. The session is free by then, so `done` may start
 * the next run or release it. */
SPRAT_EXPORT sprat_status sprat_run_async(sprat_session* session, const sprat_input* inputs,
                                          size_t input_count, sprat_output* outputs, size_t output_count,
                                          const sprat_run_options* options, sprat_run_callback done,
                                          void* user);

/* The working memory that the session holds now. Outputs do not count, here or toward the limit. */
SPRAT_EXPORT sprat_status sprat_session_memory(sprat_session* session, int64_t* bytes);
/* In place of SPRAT_CONFIG_MEMORY_LIMIT. A run that needs more gives SPRAT_OUT_OF_MEMORY. 0 means any. */
SPRAT_EXPORT sprat_status sprat_session_limit_memory(sprat_session* session, int64_t bytes);
/* Frees the working memory, and the outputs that the session holds. The next run makes them again. */
SPRAT_EXPORT sprat_status sprat_session_trim(sprat_session* session);

/* What a run has asked of its devices. Times are the calling thread's. */
typedef struct sprat_statistics {
  size_t struct_size;
  int64_t uploads;
  int64_t upload_bytes;
  int64_t weight_uploads;
  int64_t weight_upload_bytes;
  int64_t downloads;
  int64_t download_bytes;
  int64_t submissions;
  int64_t dispatches;
  int64_t barriers;
  int64_t recordings;
  int64_t allocations;
  int64_t reuses;
  int64_t compilations;
  int64_t cache_hits;
  int64_t peak_busy_workers;
  double upload_seconds;
  double compile_seconds;
  double record_seconds;
  double device_seconds;
  double download_seconds;
  int64_t copied_bytes; /* That the host has only moved, as in concats and transposes. */
} sprat_statistics;

/* Fills in those of the session's last run, whether or not that succeeded. */
SPRAT_EXPORT sprat_status sprat_session_statistics(sprat_session* session, sprat_statistics* statistics);

/* ---- State ---- */

/* A value of each tied input, for the sessions of all the program's methods. At first each is zeros, whose
 * dynamic sizes are 0, but for those that the model names as it does a size of another input. Its memory does
 * not count toward a session's limit. */
SPRAT_EXPORT sprat_status sprat_state_create(sprat_program* program, sprat_state** state);
/* Makes it as it was at first, and frees its memory. */
SPRAT_EXPORT sprat_status sprat_state_reset(sprat_state* state);
/* These copy one tensor, which goes by its input's name. A buffer that is too small gives
 * SPRAT_INVALID_ARGUMENT, and still the bytes, type and shape. */
SPRAT_EXPORT sprat_status sprat_state_read(sprat_state* state, sprat_output* tensor);
SPRAT_EXPORT sprat_status sprat_state_write(sprat_state* state, const sprat_input* tensor);

/* ---- Vulkan: devices ---- */

typedef struct sprat_adapter {
  size_t struct_size;
  const char* name;
  const char* kind; /* "discrete", "integrated", "virtual", "other" or "software". */
  int64_t memory_bytes;
  const char* obstacle; /* Why sprat cannot use it, or null. */
} sprat_adapter;

typedef void (*sprat_adapter_visitor)(void* user, const sprat_adapter* adapter);

/* Calls `visit` on this thread for each GPU, the best first. "vulkan:device=N" opens number N, from 0. */
SPRAT_EXPORT sprat_status sprat_vulkan_adapters_visit(sprat_adapter_visitor visit, void* user);

/* Your own objects, of Vulkan 1.1 or later. They need no feature or extension. */
typedef struct sprat_vulkan_handles {
  size_t struct_size;
  void (*get_instance_proc_addr)(void); /* A PFN_vkGetInstanceProcAddr. Null means the system's. */
  void* instance;
  void* physical_device;
  void* device;
  void* queue;
  uint32_t queue_family;
  /* Both or neither. They are called around each use of the queue, on any thread, and must not call the
   * library. */
  void (*lock_queue)(void* user);
  void (*unlock_queue)(void* user);
  void* user;
} sprat_vulkan_handles;

/* A device for the options of a compile or load, which works on yours. `configuration` is null, or such as
 * "vulkan:workers=2". */
SPRAT_EXPORT sprat_status sprat_vulkan_adopt(const sprat_vulkan_handles* handles, const char* configuration,
                                             sprat_device** device);

/* Ends the calls in progress, waits for them, and destroys all that sprat made on the device. You may then
 * destroy your VkDevice, whatever handles are left; calls on those give SPRAT_DEVICE_FAILED. Do not hold the
 * queue's lock. */
SPRAT_EXPORT sprat_status sprat_vulkan_retire(sprat_device* device);

/* ---- Vulkan: values ---- */

/* One of another device, or one that has expired with its batch, gives SPRAT_INVALID_HANDLE. Do not write a
 * value while a call uses it, or while a batch that reads it is open. */

/* With a copy of `data`, or if that is null with any contents. */
SPRAT_EXPORT sprat_status sprat_value_create(sprat_device* device, const void* data, size_t bytes,
                                             sprat_value** value);
/* A range of your VkBuffer, which outlives each call that uses the value. It needs storage and transfer
 * usage, an offset that suits a storage binding and is a multiple of 16, and a size that is a multiple of 4.
 * Work that you submit to the queue before or after a call needs no barrier. */
SPRAT_EXPORT sprat_status sprat_value_wrap(sprat_device* device, uint64_t vk_buffer, int64_t offset,
                                           int64_t bytes, sprat_value** value);
/* These take its first `bytes`. */
SPRAT_EXPORT sprat_status sprat_value_read(sprat_value* value, void* buffer, size_t bytes);
SPRAT_EXPORT sprat_status sprat_value_write(sprat_value* value, const void* data, size_t bytes);

/* ---- Vulkan: your own shaders ---- */

/* The inputs are the storage buffers 0, 1... of set 0, and the output, which starts as zeros, is the next. */
typedef struct sprat_dispatch {
  size_t struct_size;
  const void* shader; /* SPIR-V; or GLSL without a NUL, which the runtime-only library cannot compile. */
  size_t shader_bytes;
  sprat_value* const* inputs;
  size_t input_count;
  size_t output_bytes;
  uint32_t groups[3];
  const void* push_constants;
  size_t push_constant_bytes; /* At most 128. */
} sprat_dispatch;

SPRAT_EXPORT sprat_status sprat_batch_begin(sprat_device* device, sprat_batch** batch);
/* It does not wait. The batch's work is submitted when anything else uses one of its values, or when it ends.
 * A failure then, such as that of a compile, is that call's, and ends the batch. */
SPRAT_EXPORT sprat_status sprat_batch_enqueue(sprat_batch* batch, const sprat_dispatch* dispatch,
                                              sprat_value** output);
/* Lets one of its outputs outlast it. */
SPRAT_EXPORT sprat_status sprat_batch_keep(sprat_batch* batch, sprat_value* value);
/* Submits and waits, and fills in `statistics` unless that is null. Releasing a batch instead drops its work.
 */
SPRAT_EXPORT sprat_status sprat_batch_end(sprat_batch* batch, sprat_statistics* statistics);

/* A batch of one, whose output is kept. */
SPRAT_EXPORT sprat_status sprat_vulkan_dispatch(sprat_device* device, const sprat_dispatch* dispatch,
                                                sprat_value** output);

typedef struct sprat_bytes {
  const void* data;
  size_t bytes; /* Any number. A shader sees zeros up to the end of the last word. */
} sprat_bytes;

/* The same from your memory, in place of the dispatch's own inputs, to `output_bytes` at `output`. */
SPRAT_EXPORT sprat_status sprat_vulkan_compute(sprat_device* device, const sprat_dispatch* dispatch,
                                               const sprat_bytes* inputs, size_t input_count, void* output);

/* ---- Logging ---- */

typedef int32_t sprat_log_level;
enum { SPRAT_LOG_ERROR = 1, SPRAT_LOG_WARNING = 2, SPRAT_LOG_INFO = 3, SPRAT_LOG_DEBUG = 4 };

/* Called on any thread, but never on two at once. Unlike other callbacks, it must not call the library. */
typedef void (*sprat_log_callback)(void* user, sprat_log_level level, const char* message);

/* For the whole process: messages of `level` and graver go to `log`. Null restores the default, which writes
 * warnings and errors to standard error. Once this returns, the earlier callback is not called again. */
SPRAT_EXPORT sprat_status sprat_set_log(sprat_log_callback log, void* user, sprat_log_level level);

/* ---- The function table, for those who dlopen ---- */

/* It goes up when functions are added, which is always at the table's end. */
#define SPRAT_API_VERSION 1

/* Each is the function above of that name with "sprat_" in front. */
typedef struct sprat_api {
  size_t struct_size;
  const char* (*status_name)(sprat_status);
  const char* (*error_message)(void);
  const char* (*version)(void);
  sprat_status (*release)(void*);
  const char* (*dtype_name)(sprat_dtype);
  size_t (*dtype_size)(sprat_dtype);
  sprat_status (*signal_create)(sprat_signal**);
  sprat_status (*signal_abort)(sprat_signal*);
  sprat_status (*signal_reset)(sprat_signal*);
  sprat_status (*signal_set_timeout)(sprat_signal*, double);
  sprat_status (*profile_create)(sprat_profile**);
  sprat_status (*profile_visit)(sprat_profile*, sprat_profile_visitor, void*);
  sprat_status (*device_open)(const char*, sprat_device**);
  sprat_status (*keep_warm)(sprat_warm_scope**);
  sprat_status (*device_counters_visit)(sprat_counters_visitor, void*);
  sprat_status (*compile)(const sprat_model*, size_t, const sprat_compile_options*, sprat_program**);
  sprat_status (*save)(sprat_program*, const char*, sprat_signal*);
  sprat_status (*save_to_memory)(sprat_program*, void*, size_t, sprat_signal*, size_t*);
  sprat_status (*structure_bytes)(const void*, size_t, size_t*);
  sprat_status (*load)(const sprat_source*, const sprat_load_options*, sprat_program**);
  sprat_status (*load_async)(const sprat_source*, const sprat_load_options*, sprat_load_callback, void*);
  sprat_status (*summarize)(const sprat_source*, sprat_summary**);
  sprat_status (*summary_info)(sprat_summary*, const sprat_info**);
  sprat_status (*program_info)(sprat_program*, const sprat_info**);
  sprat_status (*verify)(const sprat_source*, sprat_signal*);
  sprat_status (*session_create)(sprat_program*, const char*, sprat_session**);
  sprat_status (*run)(sprat_session*, const sprat_input*, size_t, sprat_output*, size_t,
                      const sprat_run_options*);
  sprat_status (*run_async)(sprat_session*, const sprat_input*, size_t, sprat_output*, size_t,
                            const sprat_run_options*, sprat_run_callback, void*);
  sprat_status (*session_memory)(sprat_session*, int64_t*);
  sprat_status (*session_limit_memory)(sprat_session*, int64_t);
  sprat_status (*session_trim)(sprat_session*);
  sprat_status (*set_log)(sprat_log_callback, void*, sprat_log_level);
  sprat_status (*session_statistics)(sprat_session*, sprat_statistics*);
  sprat_status (*vulkan_adapters_visit)(sprat_adapter_visitor, void*);
  sprat_status (*vulkan_adopt)(const sprat_vulkan_handles*, const char*, sprat_device**);
  sprat_status (*vulkan_retire)(sprat_device*);
  sprat_status (*value_create)(sprat_device*, const void*, size_t, sprat_value**);
  sprat_status (*value_wrap)(sprat_device*, uint64_t, int64_t, int64_t, sprat_value**);
  sprat_status (*value_read)(sprat_value*, void*, size_t);
  sprat_status (*value_write)(sprat_value*, const void*, size_t);
  sprat_status (*batch_begin)(sprat_device*, sprat_batch**);
  sprat_status (*batch_enqueue)(sprat_batch*, const sprat_dispatch*, sprat_value**);
  sprat_status (*batch_keep)(sprat_batch*, sprat_value*);
  sprat_status (*batch_end)(sprat_batch*, sprat_statistics*);
  sprat_status (*vulkan_dispatch)(sprat_device*, const sprat_dispatch*, sprat_value**);
  sprat_status (*vulkan_compute)(sprat_device*, const sprat_dispatch*, const sprat_bytes*, size_t, void*);
  sprat_status (*state_create)(sprat_program*, sprat_state**);
  sprat_status (*state_reset)(sprat_state*);
  sprat_status (*state_read)(sprat_state*, sprat_output*);
  sprat_status (*state_write)(sprat_state*, const sprat_input*);
  sprat_status (*self_test)(sprat_program*, sprat_signal*);
} sprat_api;

/* Pass SPRAT_API_VERSION. Gives a static table, or null if the library is older than that. */
SPRAT_EXPORT const sprat_api* sprat_get_api(uint32_t version);
typedef const sprat_api* (*sprat_get_api_function)(uint32_t version);

#ifdef __cplusplus
}
#endif

#endif /* SPRAT_SPRAT_H */
