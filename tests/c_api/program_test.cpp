// Handles, structs, compiling, saving and loading.
#include <sys/mman.h>
#include <unistd.h>

#include <bit>
#include <cmath>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <thread>

#include "c_api/fixture.h"
#include "harness/allocations.h"
#include "harness/temporary_folder.h"

namespace sprat::testing {
namespace {

// A handle that fails a test if a call leaves it in place.
sprat_program* unset_program() {
  static int somewhere = 0;
  return reinterpret_cast<sprat_program*>(&somewhere);
}

sprat_status try_load(const sprat_source& source, sprat_load_options options = {}) {
  options.struct_size = sizeof options;
  sprat_program* program = unset_program();
  const sprat_status status = sprat_load(&source, &options, &program);
  EXPECT_EQ(program == nullptr, status != SPRAT_OK);
  sprat_release(program);
  return status;
}

sprat_status try_compile(const sprat_model& model, sprat_compile_options options = {}) {
  options.struct_size = sizeof options;
  sprat_program* program = unset_program();
  const sprat_status status = sprat_compile(&model, 1, &options, &program);
  EXPECT_EQ(program == nullptr, status != SPRAT_OK);
  sprat_release(program);
  return status;
}

std::map<sprat_config_kind, int64_t> config_in(const Program& program) {
  std::map<sprat_config_kind, int64_t> values;
  const sprat_info& info = program.info();
  for (size_t i = 0; i < info.config_count; ++i) values[info.config[i].kind] = info.config[i].value;
  return values;
}

std::vector<std::string> events_of(const Profile& profile) {
  std::vector<std::string> names;
  profile.visit([&](const sprat_profile_event& event) { names.emplace_back(event.name); });
  return names;
}

// A memfd with `contents` after `offset` other bytes.
struct MemoryFile {
  MemoryFile(const std::string& contents, int64_t offset) {
    EXPECT_EQ(pwrite(descriptor, contents.data(), contents.size(), offset), std::ssize(contents));
  }
  ~MemoryFile() { close(descriptor); }
  int descriptor = memfd_create("binary", 0);
};

TEST(Statuses, HaveDistinctNames) {
  std::set<std::string> names;
  for (sprat_status status = SPRAT_OK; status <= SPRAT_INTERNAL + 1; ++status)
    names.insert(sprat_status_name(status));
  EXPECT_EQ(names.size(), SPRAT_INTERNAL + 2);
  EXPECT_STREQ(sprat_status_name(SPRAT_DAMAGED_BINARY), "damaged_binary");
  EXPECT_STREQ(sprat_status_name(-1), "unknown");
  EXPECT_STREQ(sprat_dtype_name(SPRAT_BFLOAT16), "bfloat16");
  EXPECT_EQ(sprat_dtype_size(SPRAT_UINT64), 8);
  EXPECT_EQ(sprat_dtype_size(8), 0);
}

TEST(Statuses, EachThreadHasItsOwnMessage) {
  ASSERT_TRUE(gives(SPRAT_IO, "here.sprat", try_load(from_path("here.sprat"))));
  std::thread([] {
    EXPECT_STREQ(sprat_error_message(), "");
    EXPECT_TRUE(gives(SPRAT_IO, "there.sprat", try_load(from_path("there.sprat"))));
  }).join();
  EXPECT_THAT(sprat_error_message(), HasSubstr("here.sprat: cannot read"));
  EXPECT_THAT(sprat_error_message(), ::testing::Not(HasSubstr("there")));
}

TEST(Statuses, ALongMessageKeepsItsEndsAndWholeCharacters) {
  std::string path = "start";
  for (int i = 0; i < 9000; ++i) path += "€";
  EXPECT_TRUE(gives(SPRAT_IO, "€...€", try_load(from_path(path.c_str()))));
  EXPECT_THAT(sprat_error_message(),
              ::testing::AllOf(::testing::StartsWith("start€"), HasSubstr("€: cannot read it")));
}

TEST(Handles, BadOnesAreDetected) {
  const Signal signal;
  sprat_program* stale = nullptr;
  {
    const Program gone = two_methods();
    stale = gone.get();
  }
  const Program successor = two_methods();
  const std::array<std::pair<sprat_program*, const char*>, 4> cases = {{
      {nullptr, "the program is null"},
      {stale, "was released"},
      {unset_program(), "never came from this library"},
      {reinterpret_cast<sprat_program*>(signal.get()),
       "expected the handle of a program, got that of a signal"},
  }};
  for (const auto& [handle, words] : cases) {
    auto* session = reinterpret_cast<sprat_session*>(unset_program());
    EXPECT_TRUE(gives(SPRAT_INVALID_HANDLE, words, sprat_session_create(handle, nullptr, &session)));
    EXPECT_EQ(session, nullptr);
    EXPECT_TRUE(gives(SPRAT_INVALID_HANDLE, words, sprat_save(handle, "never.sprat", nullptr)));
  }
  EXPECT_EQ(sprat_release(stale), SPRAT_INVALID_HANDLE);
  EXPECT_EQ(sprat_release(nullptr), SPRAT_OK);

  const Saved saved(successor);
  auto* const device = reinterpret_cast<sprat_device*>(stale);
  EXPECT_EQ(try_load(saved.source(), {.devices = &device, .device_count = 1}), SPRAT_INVALID_HANDLE);
  EXPECT_EQ(try_load(saved.source(), {.profile = reinterpret_cast<sprat_profile*>(stale)}),
            SPRAT_INVALID_HANDLE);
  EXPECT_EQ(try_load(saved.source(), {.signal = reinterpret_cast<sprat_signal*>(stale)}),
            SPRAT_INVALID_HANDLE);
}

TEST(Structs, MayBeOlderOrNewer) {
  const Saved saved(two_methods());
  const sprat_source source = saved.source();
  struct {
    sprat_load_options known = {.config_count = 1};
    int64_t future = 0;
  } options;
  const auto load_with_size = [&](size_t size) {
    options.known.struct_size = size;
    sprat_program* program = nullptr;
    const sprat_status status = sprat_load(&source, &options.known, &program);
    sprat_release(program);
    return status;
  };
  EXPECT_TRUE(gives(SPRAT_INVALID_ARGUMENT, "options.config is null", load_with_size(sizeof options.known)));
  EXPECT_EQ(load_with_size(offsetof(sprat_load_options, config_count)), SPRAT_OK);
  options.known.config_count = 0;
  EXPECT_EQ(load_with_size(sizeof options), SPRAT_OK);
  options.future = 1;
  EXPECT_TRUE(gives(SPRAT_UNSUPPORTED, "use a newer library", load_with_size(sizeof options)));
  for (const size_t size : {size_t{0}, size_t{13}, SIZE_MAX - 7}) {
    EXPECT_TRUE(gives(SPRAT_INVALID_ARGUMENT, "struct_size", load_with_size(size)));
  }
}

TEST(Structs, AnArrayHasTheCallersStride) {
  const std::string onnx = scaling_model(3);
  struct Newer {
    sprat_model model;
    int64_t future = 0;
  };
  std::array<Newer, 2> models = {{{model_in(onnx)}, {model_in(onnx, "second")}}};
  for (Newer& newer : models) newer.model.struct_size = sizeof newer;
  sprat_program* program = nullptr;
  check(sprat_compile(&models[0].model, 2, nullptr, &program));
  EXPECT_EQ(factor_of(Program(program), "second"), 6);
}

// A later field could otherwise lie in what is now padding, which callers need not zero.
static_assert(std::has_unique_object_representations_v<sprat_source> &&
              std::has_unique_object_representations_v<sprat_model> &&
              offsetof(sprat_compile_options, max_memory) + sizeof(int64_t) ==
                  sizeof(sprat_compile_options) &&
              std::has_unique_object_representations_v<sprat_load_options> &&
              std::has_unique_object_representations_v<sprat_run_options>);

TEST(FunctionTable, IsVersionedAndFull) {
  EXPECT_EQ(sprat_get_api(0), nullptr);
  EXPECT_EQ(sprat_get_api(SPRAT_API_VERSION + 1), nullptr);
  const sprat_api* api = sprat_get_api(SPRAT_API_VERSION);
  ASSERT_EQ(api->struct_size, sizeof *api);
  EXPECT_THAT((std::bit_cast<std::array<uintptr_t, sizeof *api / sizeof(uintptr_t)>>(*api)),
              Each(::testing::Ne(0)));
  EXPECT_EQ(api->load, &sprat_load);
}

TEST(Compiling, RefusesBadArguments) {
  const std::string onnx = scaling_model(3);
  const std::string junk = "no model at all";
  const char* unknown = "abacus";
  const sprat_rule no_kind = {0, "first", "cpu"};
  const sprat_rule no_node = {SPRAT_RULE_PIN, "nowhere", "cpu"};
  const sprat_config negative = {SPRAT_CONFIG_THREADS, -1};
  EXPECT_EQ(try_compile(model_in(junk)), SPRAT_INVALID_MODEL);
  EXPECT_TRUE(
      gives(SPRAT_IO, "no.onnx", try_compile({.struct_size = sizeof(sprat_model), .path = "no.onnx"})));
  EXPECT_TRUE(
      gives(SPRAT_INVALID_ARGUMENT, "either its path or its data", try_compile(sized<sprat_model>())));
  EXPECT_TRUE(gives(SPRAT_INVALID_ARGUMENT, "abacus",
                    try_compile(model_in(onnx), {.backends = &unknown, .backend_count = 1})));
  EXPECT_TRUE(gives(SPRAT_INVALID_ARGUMENT, "options.rules[0].kind",
                    try_compile(model_in(onnx), {.rules = &no_kind, .rule_count = 1})));
  EXPECT_TRUE(gives(SPRAT_INVALID_ARGUMENT, "options.rules[0]",
                    try_compile(model_in(onnx), {.rules = &no_node, .rule_count = 1})));
  EXPECT_EQ(try_compile(model_in(onnx), {.config = &negative, .config_count = 1}),
            SPRAT_INVALID_CONFIGURATION);
  EXPECT_TRUE(gives(SPRAT_INVALID_ARGUMENT, "cache_bytes", try_compile(model_in(onnx), {.cache_bytes = -1})));
  EXPECT_EQ(sprat_compile(nullptr, 0, nullptr, nullptr), SPRAT_INVALID_ARGUMENT);
}

TEST(Compiling, FixesShapesAndValues) {
  const std::string scaling = scaling_model(3);
  const sprat_shape shape = {"x", 2, {5, kWidth}};
  sprat_model model = model_in(scaling);
  model.shapes = &shape;
  model.shape_count = 1;
  const Program fixed = Program::compile({model});
  EXPECT_EQ(fixed.info().methods[0]->outputs[0]->bytes, 5 * kWidth * 4);

  const std::string reshaping = reshaping_model();
  model = model_in(reshaping);
  EXPECT_TRUE(gives(SPRAT_UNSUPPORTED, "\"shape\"", try_compile(model)));
  const std::array<int64_t, 2> sizes = {3, 2};
  const sprat_input value = input_from("shape", sizes, {2});
  model.values = &value;
  model.value_count = 1;
  const Program program = Program::compile({model});
  const sprat_method_info& method = *program.info().methods[0];
  EXPECT_EQ(method.input_count, 1);
  EXPECT_THAT(std::vector(method.outputs[0]->shape, method.outputs[0]->shape + 2), ElementsAre(3, 2));
}

TEST(Compiling, FollowsRules) {
  const auto parts_on_reference = [](const std::vector<sprat_rule>& rules) {
    const std::array backends = {"reference", "cpu"};
    const Program program = compiled(scaling_model(3), {.backends = backends.data(),
                                                        .backend_count = backends.size(),
                                                        .rules = rules.data(),
                                                        .rule_count = rules.size(),
                                                        .keep_small_parts = 1});
    EXPECT_EQ(factor_of(program), 6);
    const sprat_info& info = program.info();
    for (size_t i = 0; i < info.need_count; ++i) {
      if (info.needs[i]->configuration == std::string_view("reference")) return info.needs[i]->parts;
    }
    return int64_t{0};
  };
  EXPECT_EQ(parts_on_reference({}), 1);
  EXPECT_EQ(parts_on_reference({{SPRAT_RULE_PIN, "middle", "cpu"}}), 2);
  EXPECT_EQ(parts_on_reference({{SPRAT_RULE_EXCLUDE, "mid*", "reference"}}), 2);
  EXPECT_EQ(parts_on_reference({{SPRAT_RULE_EXCLUDE, "mid*", "reference"},
                                {SPRAT_RULE_GROUP, "middle", "tail"},
                                {SPRAT_RULE_GROUP, "last", "tail"}}),
            1);
}

TEST(Compiling, FillsTheCacheFolder) {
  const TemporaryFolder folder;
  const std::string path = folder.write("model.onnx", scaling_model(3));
  const std::string cache = folder.path() + "/cache";
  const sprat_compile_options options = {.struct_size = sizeof options, .cache_folder = cache.c_str()};
  for (int time = 0; time < 2; ++time) EXPECT_EQ(factor_of(Program::compile(path.c_str(), &options)), 6);
  EXPECT_FALSE(std::filesystem::is_empty(cache));
}

TEST(Compiling, EndsWithItsSignal) {
  const std::string onnx = chain_model(5000);
  Signal signal;
  signal.abort();
  EXPECT_EQ(try_compile(model_in(onnx), {.signal = signal.get()}), SPRAT_ABORTED);
  signal.reset();
  signal.set_timeout(std::chrono::milliseconds(1));
  EXPECT_EQ(try_compile(model_in(onnx), {.signal = signal.get()}), SPRAT_TIMED_OUT);
  signal.set_timeout(std::chrono::duration<double>(INFINITY));
  EXPECT_EQ(try_compile(model_in(chain_model(1)), {.signal = signal.get()}), SPRAT_OK);
  for (const double seconds : {-1.0, std::nan("")}) {
    EXPECT_EQ(sprat_signal_set_timeout(signal.get(), seconds), SPRAT_INVALID_ARGUMENT);
  }
}

TEST(Devices, AreSharedAndCounted) {
  const char* configuration = "reference:name=counted";
  const auto opened_and_closed = [&] {
    std::pair<int64_t, int64_t> counts;
    Device::visit_counters([&](const sprat_device_counters& device) {
      if (device.configuration == std::string_view(configuration)) counts = {device.opened, device.closed};
    });
    return counts;
  };
  {
    const WarmScope scope;
    for (int time = 0; time < 3; ++time) const Device device(configuration);
    EXPECT_THAT(opened_and_closed(), ::testing::Pair(1, 0));
  }
  EXPECT_THAT(opened_and_closed(), ::testing::Pair(1, 1));
  EXPECT_THROW(Device("abacus"), Exception);
  EXPECT_THROW(Device::visit_counters([](const auto&) { throw std::range_error("mine"); }), std::range_error);
}

class Loading : public ::testing::Test {
 protected:
  const Program original_ = two_methods();
  const Saved saved_{original_};
  const Summary summary_{saved_.source()};
  const size_t sections_ = summary_.info().section_count;
  Lender lender_{saved_};
};

TEST_F(Loading, FromEveryKindOfSource) {
  const TemporaryFolder folder;
  const std::string path = folder.path() + "/model.sprat";
  original_.save(path.c_str());
  const MemoryFile file(saved_.text() + "the next asset", 4160);
  for (const sprat_source& source :
       {from_path(path.c_str()), from_descriptor(file.descriptor, 4160), saved_.source(), lender_.source()}) {
    EXPECT_EQ(factor_of(Program::load(source), "other"), 10);
    EXPECT_EQ(factor_of(Program::load_async(source).get()), 6);
    const Summary summary(source);
    EXPECT_EQ(summary.info().total_bytes, saved_.size);
    EXPECT_EQ(sprat_verify(&source, nullptr),
              source.kind == SPRAT_FROM_PROVIDER ? SPRAT_INVALID_ARGUMENT : SPRAT_OK);
  }
}

TEST_F(Loading, IsNotNeededToDescribeABinary) {
  const sprat_info& info = summary_.info();
  EXPECT_EQ(info.structure_bytes, lender_.structure_bytes);
  std::vector<int64_t> readers(sections_);
  for (size_t i = 0; i < sections_; ++i) readers[i] = info.sections[i]->method;
  EXPECT_THAT(readers, ::testing::UnorderedElementsAre(int64_t{SPRAT_SHARED}, 0, 1));

  for (const sprat_info* either : {&info, &original_.info()}) {
    ASSERT_EQ(either->method_count, 2);
    EXPECT_STREQ(either->methods[1]->name, "other");
    const sprat_tensor_info& x = *either->methods[1]->inputs[0];
    EXPECT_STREQ(x.name, "x");
    EXPECT_EQ(x.dtype, SPRAT_FLOAT32);
    EXPECT_THAT(std::vector(x.shape, x.shape + x.rank), ElementsAre(int64_t{SPRAT_DYNAMIC}, kWidth));
    EXPECT_STREQ(x.size_names[0], "n");
    EXPECT_EQ(x.size_names[1], nullptr);
    EXPECT_EQ(x.bytes, SPRAT_DYNAMIC);
    ASSERT_EQ(either->need_count, 1);
    EXPECT_STREQ(either->needs[0]->configuration, "cpu");
    EXPECT_EQ(either->needs[0]->parts, 2);
    EXPECT_STREQ(either->compile_options[0].value, "cpu");
  }
}

TEST_F(Loading, RefusesBadSourcesAtOnce) {
  const std::array<std::pair<sprat_source, const char*>, 10> cases = {{
      {sized<sprat_source>(), "source.kind is 0"},
      {from_path(nullptr), "source.path is null"},
      {from_descriptor(-1), "source.descriptor is -1"},
      {from_descriptor(0, -1), "source.offset is -1"},
      {from_memory(nullptr, 64), "source.data is null"},
      {from_memory(saved_.bytes, 0), "source.data is empty"},
      {from_memory(saved_.bytes + 4, 64), "not a multiple of 64"},
      {from_provider(nullptr, 64, Lender::provide, Lender::release, &lender_), "source.data is null"},
      {from_provider(saved_.bytes, saved_.size, nullptr, Lender::release, &lender_),
       "source.provide is null"},
      {from_provider(saved_.bytes, saved_.size, Lender::provide, nullptr, &lender_),
       "source.release is null"},
  }};
  Completion never;
  for (const auto& [source, words] : cases) {
    EXPECT_TRUE(gives(SPRAT_INVALID_ARGUMENT, words, try_load(source)));
    EXPECT_TRUE(
        gives(SPRAT_INVALID_ARGUMENT, words, sprat_load_async(&source, nullptr, Completion::loaded, &never)));
  }
  const sprat_source good = saved_.source();
  EXPECT_TRUE(
      gives(SPRAT_INVALID_ARGUMENT, "done is null", sprat_load_async(&good, nullptr, nullptr, nullptr)));
  EXPECT_EQ(never.calls, 0);

  size_t bytes = 0;
  EXPECT_EQ(sprat_save_to_memory(original_.get(), saved_.bytes, saved_.size - 1, nullptr, &bytes),
            SPRAT_INVALID_ARGUMENT);
  EXPECT_EQ(bytes, saved_.size);
}

TEST_F(Loading, TellsDamageFromAnotherVersion) {
  EXPECT_EQ(try_load(from_memory(saved_.bytes, saved_.size - 1)), SPRAT_DAMAGED_BINARY);
  sprat_source cut = lender_.source();
  --cut.bytes;
  EXPECT_EQ(try_load(cut), SPRAT_DAMAGED_BINARY);

  const sprat_source source = saved_.source();
  const sprat_config verify = {SPRAT_CONFIG_VERIFY_WEIGHTS, 1};
  saved_.bytes[summary_.info().sections[0]->offset] ^= 1;
  EXPECT_EQ(try_load(source), SPRAT_OK);
  EXPECT_EQ(try_load(source, {.config = &verify, .config_count = 1}), SPRAT_DAMAGED_BINARY);
  EXPECT_EQ(sprat_verify(&source, nullptr), SPRAT_DAMAGED_BINARY);

  constexpr size_t kVersionOffset = 12;
  saved_.bytes[kVersionOffset] = 99;
  EXPECT_TRUE(gives(SPRAT_OTHER_VERSION, "version 99", try_load(source)));
  Completion completion;
  const sprat_source provided = lender_.source();
  check(sprat_load_async(&provided, nullptr, Completion::loaded, &completion));
  EXPECT_EQ(completion.wait(), SPRAT_OTHER_VERSION);
  EXPECT_THAT(completion.message.data(), HasSubstr("version 99"));
}

TEST_F(Loading, OnAnotherDeviceNeedsAFallback) {
  const char* backend = "reference";
  const Device weaker("reference:max_rank=1");
  sprat_device* const device = weaker.get();
  const sprat_load_options options = {.struct_size = sizeof options, .devices = &device, .device_count = 1};
  const Saved without(two_methods({.backends = &backend, .backend_count = 1}));
  EXPECT_EQ(try_load(without.source()), SPRAT_OK);
  EXPECT_EQ(try_load(without.source(), options), SPRAT_OTHER_DEVICE);
  const Saved with(two_methods({.backends = &backend, .backend_count = 1, .cpu_fallback = 1}));
  EXPECT_EQ(factor_of(Program::load(with.source(), &options)), 6);
}

TEST_F(Loading, ASuboptimalBinaryWarnsUnlessStrict) {
  using Lines = std::vector<std::pair<sprat_log_level, std::string>>;
  Lines lines;
  const auto keep = [](void* user, sprat_log_level level, const char* message) {
    static_cast<Lines*>(user)->emplace_back(level, message);
  };
  const MemoryFile file(saved_.text(), 3);
  const sprat_source source = from_descriptor(file.descriptor, 3);
  const sprat_config strict = {SPRAT_CONFIG_STRICT, 1};
  EXPECT_EQ(sprat_set_log(keep, &lines, 0), SPRAT_INVALID_ARGUMENT);
  for (const sprat_log_level level : {SPRAT_LOG_ERROR, SPRAT_LOG_WARNING}) {
    check(sprat_set_log(keep, &lines, level));
    EXPECT_EQ(try_load(source), SPRAT_OK);
    EXPECT_EQ(try_load(source, {.config = &strict, .config_count = 1}), SPRAT_SUBOPTIMAL);
  }
  check(sprat_set_log(nullptr, nullptr, 0));
  EXPECT_THAT(lines, ElementsAre(::testing::Pair(int{SPRAT_LOG_WARNING}, HasSubstr("misaligned"))));
}

TEST_F(Loading, TheLastEntryWinsOverEarlierAndStoredOnes) {
  const std::vector<sprat_config> stored = {{SPRAT_CONFIG_THREADS, 3}, {SPRAT_CONFIG_MEMORY_LIMIT, 1 << 20}};
  const Saved saved(two_methods({.config = stored.data(), .config_count = stored.size()}));
  const std::vector<sprat_config> given = {{SPRAT_CONFIG_THREADS, 5}, {SPRAT_CONFIG_THREADS, 2}};
  const sprat_load_options options = {sizeof options, given.data(), given.size()};
  EXPECT_EQ(config_in(Program::load(saved.source())).at(SPRAT_CONFIG_THREADS), 3);
  const auto config = config_in(Program::load(saved.source(), &options));
  EXPECT_EQ(config.at(SPRAT_CONFIG_THREADS), 2);
  EXPECT_EQ(config.at(SPRAT_CONFIG_MEMORY_LIMIT), 1 << 20);

  for (const sprat_config bad : std::vector<sprat_config>{{0, 0},
                                                          {99, 1},
                                                          {SPRAT_CONFIG_THREADS, -1},
                                                          {SPRAT_CONFIG_THREADS, (int64_t{1} << 32) + 1},
                                                          {SPRAT_CONFIG_MEMORY_LIMIT, -1},
                                                          {SPRAT_CONFIG_STRICT, 2}}) {
    const std::array list = {given[0], bad, given[1]};
    EXPECT_TRUE(gives(SPRAT_INVALID_CONFIGURATION, "options.config[1]: ",
                      try_load(saved.source(), {.config = list.data(), .config_count = list.size()})));
  }
}

TEST_F(Loading, ResetsAProfileThatIsReused) {
  const Profile profile;
  const sprat_run_options options = {.struct_size = sizeof options, .profile = profile.get()};
  Session session(original_);
  ASSERT_EQ(try_load(saved_.source(), {.profile = profile.get()}), SPRAT_OK);
  const std::vector<std::string> phases = events_of(profile);
  EXPECT_THAT(phases, ::testing::Contains("structure"));

  for (int time = 0; time < 2; ++time) factor_of(session, 2, &options);
  std::vector<std::string> nodes;
  int64_t flops = 0;
  profile.visit([&](const sprat_profile_event& step) {
    EXPECT_STREQ(step.backend, "cpu");
    for (size_t i = 0; i < step.node_count; ++i) nodes.push_back(cat(step.op_types[i], " ", step.nodes[i]));
    flops += step.flops;
  });
  EXPECT_THAT(nodes, ::testing::UnorderedElementsAre("MatMul first", "Relu middle", "MatMul last"));
  EXPECT_EQ(flops, 2 * (2 * 2 * kWidth * kWidth));

  ASSERT_EQ(try_load(saved_.source(), {.profile = profile.get()}), SPRAT_OK);
  EXPECT_EQ(events_of(profile), phases);
}

TEST_F(Loading, KeepsWeightsUntilTheLastSessionGoes) {
  std::optional<Session> session(Program::load(lender_.source()));
  EXPECT_THAT(lender_.provided, ElementsAre(1, 1, 1, 0, 0, 0, 0, 0));
  EXPECT_THAT(lender_.released, Each(0));
  EXPECT_EQ(factor_of(*session), 6);
  session.reset();
  EXPECT_TRUE(lender_.is_settled());
}

TEST_F(Loading, ReleasesOnceWhicheverCallbackFails) {
  Signal signal;
  const MemoryFile short_file("x", 0);
  const std::vector<std::pair<sprat_status, std::function<sprat_status(sprat_weights&)>>> faults = {
      {SPRAT_OUT_OF_MEMORY, [](auto&) { return SPRAT_OUT_OF_MEMORY; }},
      {SPRAT_IO, [](auto&) { return -1; }},
      {SPRAT_INTERNAL, [](auto&) -> sprat_status { throw 1; }},
      {SPRAT_ABORTED, [&](auto&) { return sprat_signal_abort(signal.get()); }},
      {SPRAT_INVALID_ARGUMENT, [](auto& weights) { return --weights.bytes, SPRAT_OK; }},
      {SPRAT_INVALID_ARGUMENT, [](auto& weights) { return weights.data = nullptr, SPRAT_OK; }},
      {SPRAT_INVALID_ARGUMENT, [&](auto& weights) { return weights.data = saved_.bytes + 4, SPRAT_OK; }},
      {SPRAT_INVALID_ARGUMENT,
       [&](auto& weights) {
         return weights = {nullptr, short_file.descriptor, 0, weights.bytes}, SPRAT_OK;
       }},
  };
  const sprat_source source = lender_.source();
  const sprat_load_options options = {.struct_size = sizeof options, .signal = signal.get()};
  for (const auto& fault : faults) {
    for (size_t failing = 0; failing < sections_; ++failing) {
      SCOPED_TRACE(cat("fault ", &fault - faults.data(), " in section ", failing));
      lender_.meddle = [&](const sprat_section& section, sprat_weights& weights) {
        return section.index == failing ? fault.second(weights) : SPRAT_OK;
      };
      const int64_t live = live_allocations();
      lender_.forget();
      signal.reset();
      EXPECT_EQ(try_load(source, options), fault.first);
      EXPECT_TRUE(lender_.is_settled());
      EXPECT_THAT(lender_.provided, Each(::testing::Le(1)));

      signal.reset();
      Completion completion;
      completion.inside = [&] { EXPECT_TRUE(lender_.is_settled()); };
      check(sprat_load_async(&source, &options, Completion::loaded, &completion));
      EXPECT_EQ(completion.wait(), fault.first);
      EXPECT_EQ(completion.program, nullptr);
      EXPECT_EQ(live_allocations(), live);
    }
  }
}

TEST_F(Loading, OnItsOwnThreadHoldsTheSignalAndProfileThroughout) {
  const Signal signal;
  const Profile profile;
  std::promise<void> go;
  const std::shared_future<void> gate = go.get_future();
  lender_.meddle = [&](auto&, auto&) { return gate.wait(), SPRAT_OK; };
  const sprat_load_options options = {
      .struct_size = sizeof options, .profile = profile.get(), .signal = signal.get()};
  Completion completion;
  completion.inside = [&] {
    EXPECT_EQ(try_load(saved_.source(), options), SPRAT_OK);
    EXPECT_EQ(factor_of(Program(completion.program)), 6);
  };
  {
    std::string structure = saved_.text().substr(0, lender_.structure_bytes);
    sprat_source source = lender_.source();
    source.data = structure.data();
    check(sprat_load_async(&source, &options, Completion::loaded, &completion));
    std::ranges::fill(structure, 0);
  }
  EXPECT_TRUE(
      gives(SPRAT_INVALID_ARGUMENT, "signal is in use", try_load(saved_.source(), {.signal = signal.get()})));
  EXPECT_EQ(try_load(saved_.source(), {.profile = profile.get()}), SPRAT_PROFILE_UNAVAILABLE);
  EXPECT_EQ(sprat_profile_visit(
                profile.get(), [](void*, const sprat_profile_event*) {}, nullptr),
            SPRAT_PROFILE_UNAVAILABLE);
  go.set_value();
  EXPECT_EQ(completion.wait(), SPRAT_OK);
  EXPECT_STREQ(completion.message.data(), "");
  EXPECT_TRUE(lender_.is_settled());
}

TEST_F(Loading, SurvivesEachAllocationFailing) {
  const sprat_source source = lender_.source();
  const Signal signal;
  std::optional<Profile> profile;
  sprat_load_options options = {.struct_size = sizeof options, .signal = signal.get()};
  for (const bool waits : {true, false}) {
    sprat_program* program = nullptr;
    const auto attempt = [&] {
      Completion completion;
      sprat_status status = waits ? sprat_load(&source, &options, &program)
                                  : sprat_load_async(&source, &options, Completion::loaded, &completion);
      if (!waits && status == SPRAT_OK) {
        status = completion.wait();
        program = completion.program;
      }
      if (status == SPRAT_OUT_OF_MEMORY && program == nullptr) throw std::bad_alloc();
      check(status);
    };
    const auto finish = [&] {
      sprat_release(std::exchange(program, nullptr));
      profile.reset();
      EXPECT_TRUE(lender_.is_settled());
      EXPECT_THAT(lender_.provided, Each(::testing::Le(1)));
      lender_.forget();
    };
    const auto prepare = [&] { options.profile = profile.emplace().get(); };
    EXPECT_GT(fail_each_allocation({prepare, attempt, finish}), 100);
  }
}

}  // namespace
}  // namespace sprat::testing
