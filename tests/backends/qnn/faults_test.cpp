// The device layer on the fake library: failures, and what only a device does.
#include <cstring>
#include <iostream>
#include <set>

#include "backends/qnn/fake/fake_qnn.h"
#include "backends/qnn/specs.h"
#include "base/log.h"
#include "base/signal.h"
#include "harness/temporary_folder.h"

namespace sprat::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::Pair;
using ::testing::StartsWith;

class FakeNpu : public ::testing::Test {
 protected:
  FakeNpu() {
    fake = {};
    set_log_sink([](LogLevel, const std::string&) {}, LogLevel::error);
    forget_places();
    qnn::set_default_folder(SPRAT_FAKE_QNN_FOLDER);
  }
  ~FakeNpu() override {
    EXPECT_THAT(fake.live, IsEmpty());
    forget_places();
    set_log_sink(nullptr, LogLevel::warning);
  }

  static void forget_places() {
    for (const char* variable : {"QNN_SDK_ROOT", "SPRAT_QNN_LIBRARY"}) unsetenv(variable);
    qnn::set_default_folder("");
  }

  FakeQnn& fake = fake_qnn();
  const qnn::GraphSpec spec = {"g",
                               {{"a", qnn::Role::input, DType::f32, {2}},
                                {"b", qnn::Role::input, DType::i32, {3}},
                                {"from_a", qnn::Role::output, DType::f32, {2}},
                                {"from_b", qnn::Role::output, DType::i32, {3}}},
                               {{"copy", "Copy", {0, 1}, {2, 3}, {}, "Identity \"both\""}}};
  const NamedTensors inputs = {{"a", random_tensor(DType::f32, {2}, 1)},
                               {"b", random_tensor(DType::i32, {3}, 2)}};
};

TEST_F(FakeNpu, AFailureOfAnyCallLeaksNothing) {
  // Without these the work is done another way.
  const std::set<std::string> dispensable = {"validate", "create_signal", "load_context_with_callbacks",
                                             "rpcmem_alloc", "rpcmem_to_fd"};
  const auto work = [&] {
    Signal signal;
    const Signal::Claim claim(&signal);
    const SignalScope scope(claim);
    const auto npu = open_npu("qnn:performance=burst");
    npu->refusal(spec, spec.ops[0]);
    const std::vector binary = npu->compile({&spec, 1});
    for (const bool in_place : {true, false}) {
      double seconds = 0;
      const NamedTensors results = run_by_name(*npu->load(binary, in_place)->graph("g"), inputs, &seconds);
      EXPECT_TRUE(identical(results.at("from_a"), inputs.at("a")));
      EXPECT_TRUE(identical(results.at("from_b"), inputs.at("b")));
      EXPECT_DOUBLE_EQ(seconds, 0.004);
    }
  };
  fake.requests = {{100, 200, true}, {300, 400, true}};
  work();
  std::vector<std::string> calls = fake.calls;
  std::erase_if(calls, [](const std::string& call) { return call.starts_with("free_"); });
  ASSERT_EQ(std::set(calls.begin(), calls.end()).size(), 28);

  for (size_t position = 0; position < calls.size(); ++position) {
    SCOPED_TRACE(calls[position]);
    fake.positions = 0;
    fake.failing_position = static_cast<int>(position);
    const bool survives = dispensable.contains(calls[position]) ||
                          (position > 0 && calls[position - 1] == "load_context_with_callbacks");
    EXPECT_EQ(error_of(work) == "no error", survives);
    ASSERT_THAT(fake.live, IsEmpty());
  }
}

TEST_F(FakeNpu, ReleasesInReverseOrder) {
  auto npu = open_npu("qnn:performance=high");
  const std::vector binary = npu->compile({&spec, 1});
  auto context = npu->load(binary, false);
  EXPECT_THAT(fake.live, ElementsAre("log", "backend", "device", "voter", "context"));
  fake.calls.clear();
  context.reset();
  npu.reset();
  EXPECT_THAT(fake.calls,
              ElementsAre("free_context", "free_voter", "free_device", "free_backend", "free_log"));
}

TEST_F(FakeNpu, PassesTheOptionsOn) {
  open_npu()->compile({&spec, 1});
  EXPECT_THAT(fake.settings, ElementsAre(Pair("context 1", 100), Pair("htp graph 2", 1), Pair("soc", 57)));
  open_npu("qnn:soc=SM8750:performance=burst:vtcm=4:priority=low:share_weights")->compile({&spec, 1});
  EXPECT_THAT(fake.settings,
              ElementsAre(Pair("context 1", 0), Pair("htp context 1", 1), Pair("htp graph 2", 1),
                          Pair("htp graph 3", 4), Pair("soc", 69), Pair("voltage", 0xA0), Pair("voter", 7)));
}

TEST_F(FakeNpu, LendsWeightsThroughCallbacks) {
  const auto npu = open_npu();
  const std::vector binary = npu->compile({&spec, 1});
  fake.requests = {{1000, 500, false}, {3000, 5000, true}};
  auto context = npu->load(binary, true);
  EXPECT_THAT(fake.calls, Not(Contains("load_context")));
  ASSERT_EQ(fake.replies.size(), 2);
  EXPECT_EQ(fake.replies[0].buffer.data, &binary[1000]);
  EXPECT_EQ(fake.replies[1].buffer.descriptor, 42);
  EXPECT_EQ(fake.replies[1].bytes, 8192);
  EXPECT_EQ(std::memcmp(fake.replies[1].buffer.data, &binary[3000], 5000), 0);
  EXPECT_THAT(fake.live, Contains("dma"));
  context.reset();
  EXPECT_THAT(fake.live, Not(Contains("dma")));
}

TEST_F(FakeNpu, LoadsPlainlyWhereCallbacksWillNotDo) {
  const std::vector binary = open_npu()->compile({&spec, 1});
  for (const bool has_callbacks : {true, false}) {
    fake = {.has_callbacks = has_callbacks, .requests = {{0, 100, true}, {8000, 193, false}}};
    EXPECT_NE(open_npu()->load(binary, true)->graph("g"), nullptr);
    EXPECT_THAT(fake.calls, Contains("load_context"));
    EXPECT_THAT(fake.live, IsEmpty());
  }
}

TEST_F(FakeNpu, StatusesBecomeOursWithQnnsWords) {
  const auto npu = open_npu();
  const std::vector binary = npu->compile({&spec, 1});
  fake.failing_call = "load_context";
  const auto error_for = [&](qnn::abi::Status status) {
    fake.failure = status;
    return error_of([&] { npu->load(binary, false); });
  };
  EXPECT_EQ(error_for(1003),
            "device_failed: QNN cannot load the binary: load_context was told to fail (status 1003)");
  EXPECT_THAT(error_for(0xABCD0000 + 1002), StartsWith("out_of_memory"));
  EXPECT_THAT(error_for(qnn::abi::kBinaryOfOtherVersion), StartsWith("other_version"));
  EXPECT_THAT(error_for(qnn::abi::kBinaryOfOtherDevice), StartsWith("other_device"));

  fake.failure = 6005;
  fake.failing_call = "validate";
  EXPECT_EQ(npu->refusal(spec, spec.ops[0]), "validate was told to fail");
  fake.failing_call = "add_op";
  EXPECT_EQ(error_of([&] {
              npu->compile({&spec, 1});
            }),
            "unsupported: Identity \"both\": QNN cannot add its Copy: add_op was told to fail (status 6005)");
}

TEST_F(FakeNpu, ABinaryOfAnotherReleaseHasItsOwnStatus) {
  const std::vector binary = open_npu()->compile({&spec, 1});
  fake.build_id = "v9.9.0.1";
  EXPECT_THAT(error_of([&] { open_npu()->load(binary, false); }),
              StartsWith("other_version: the binary was made by QNN 9.8.7, but this is QNN 9.9.0"));
}

TEST_F(FakeNpu, ItsLogGoesToOurs) {
  std::vector<std::string> lines;
  set_log_sink([&](LogLevel, const std::string& line) { lines.push_back(line); }, LogLevel::debug);
  open_npu();
  EXPECT_THAT(lines, ElementsAre("QNN: this is no NPU"));
}

TEST_F(FakeNpu, ASignalEndsACallThatIsUnderWay) {
  const auto npu = open_npu();
  const std::vector binary = npu->compile({&spec, 1});
  const auto context = npu->load(binary, false);
  fake.hangs = true;
  const auto error_in_time = [&](const auto& action) {
    fake.calls.clear();
    Signal signal;
    signal.set_timeout(std::chrono::milliseconds(300));
    const Signal::Claim claim(&signal);
    const SignalScope scope(claim);
    return error_of(action);
  };
  EXPECT_THAT(error_in_time([&] { run_by_name(*context->graph("g"), inputs); }), StartsWith("timed_out"));
  EXPECT_THAT(fake.calls, Contains("ended_by_signal"));
  EXPECT_THAT(error_in_time([&] { npu->compile({&spec, 1}); }), StartsWith("timed_out"));
  EXPECT_THAT(fake.calls, Contains("ended_by_signal"));
}

TEST_F(FakeNpu, RefusesAnUntestedInterfaceBeforeAnyOtherCall) {
  for (qnn::abi::Version* version : {&fake.version, &fake.system_version}) {
    for (uint32_t* part : {&version->major, &version->minor}) {
      ++*part;
      EXPECT_THAT(
          error_of([] { open_npu(); }),
          AllOf(StartsWith("other_version"),
                HasSubstr(cat("has version ", version->major, '.', version->minor)), HasSubstr("SDK 2.51")));
      --*part;
    }
  }
  EXPECT_THAT(fake.calls, ::testing::Each("list_providers"));
  fake.backend = 4;
  EXPECT_THAT(error_of([] { open_npu(); }), HasSubstr("is not QNN's back end for the NPU"));
}

TEST_F(FakeNpu, LooksInOnePlaceAndSaysHowToGetTheLibraries) {
  const TemporaryFolder empty;
  const auto failure_from = [](const char* source) {
    return AllOf(StartsWith(cat("device_failed: cannot load QNN from ", source)), HasSubstr("libQnnHtp.so"),
                 HasSubstr("pip install sprat[qnn]"), HasSubstr("outside Python set SPRAT_QNN_LIBRARY"));
  };
  const auto error_of_opening = [](const std::string& text = "qnn") {
    return error_of([&] { open_npu(text); });
  };
  qnn::set_default_folder("");
  // In a new process, since the system's search would find a library that another test has loaded.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(
      {
        std::cerr << error_of_opening();
        std::_Exit(0);
      },
      ::testing::ExitedWithCode(0),
      "device_failed: cannot load QNN from the system's search path.*pip install");
  qnn::set_default_folder(empty.path());
  EXPECT_THAT(error_of_opening(), failure_from("the default folder"));
  setenv("SPRAT_QNN_LIBRARY", SPRAT_FAKE_QNN_FOLDER, 1);
  EXPECT_EQ(error_of_opening(), "no error");
  setenv("QNN_SDK_ROOT", empty.path().c_str(), 1);
  EXPECT_THAT(error_of_opening(), AllOf(failure_from("QNN_SDK_ROOT"), HasSubstr(empty.path() + "/lib/")));
  EXPECT_EQ(error_of_opening(cat("qnn:library=", SPRAT_FAKE_QNN_FOLDER, "/libQnnHtp.so")), "no error");
  EXPECT_THAT(error_of_opening("qnn:library=" + empty.write("libQnnHtp.so", "no library")),
              failure_from("the option \"library\""));
}

}  // namespace
}  // namespace sprat::testing
