// Running.
#include <atomic>
#include <optional>
#include <thread>

#include "c_api/fixture.h"
#include "harness/allocations.h"

namespace sprat::testing {
namespace {

template <class T>
std::vector<T> elements_of(const sprat_output& output) {
  const std::span elements(static_cast<const T*>(output.data), output.bytes / sizeof(T));
  return {elements.begin(), elements.end()};
}

std::vector<int64_t> shape_of(const sprat_output& output) {
  return {output.shape, output.shape + output.rank};
}

class Running : public ::testing::Test {
 protected:
  sprat_status run() {
    return sprat_run(session_.get(), inputs_.data(), inputs_.size(), outputs_.data(), outputs_.size(),
                     nullptr);
  }

  const Program program_ = compiled(nonzero_model());
  Session session_{program_};
  std::array<float, 4> a_ = {1, 2, 3, 4};
  std::array<float, 4> b_ = {-1, 5, -3, 1};
  alignas(int64_t) std::array<float, 8> sum_{};
  std::vector<sprat_input> inputs_ = {input_from("a", a_, {4}), input_from("b", b_, {4})};
  std::vector<sprat_output> outputs_ = {output_into("sum", sum_), output_into("where")};
};

TEST_F(Running, FillsTheCallersBufferOrItsOwn) {
  ASSERT_EQ(run(), SPRAT_OK);
  EXPECT_EQ(outputs_[0].data, sum_.data());
  EXPECT_THAT(sum_, ElementsAre(0, 7, 0, 5, 0, 0, 0, 0));
  EXPECT_EQ(outputs_[1].dtype, SPRAT_INT64);
  EXPECT_THAT(shape_of(outputs_[1]), ElementsAre(1, 2));
  EXPECT_THAT(elements_of<int64_t>(outputs_[1]), ElementsAre(1, 3));

  b_ = a_;
  ASSERT_EQ(run(), SPRAT_OK);
  EXPECT_THAT(elements_of<int64_t>(outputs_[1]), ElementsAre(0, 1, 2, 3));

  session_.trim();
  inputs_[0] = inputs_[1] = {.dtype = SPRAT_FLOAT32, .rank = 1};
  ASSERT_EQ(run(), SPRAT_OK);
  EXPECT_THAT(shape_of(outputs_[1]), ElementsAre(1, 0));
  EXPECT_NE(outputs_[1].data, nullptr);
}

TEST_F(Running, TakesNamesInAnyOrderAndInputsThatOverlap) {
  inputs_ = {input_from("b", a_, {4}), input_from("a", a_, {4})};
  std::swap(outputs_[0], outputs_[1]);
  ASSERT_EQ(run(), SPRAT_OK);
  EXPECT_THAT(elements_of<float>(outputs_[1]), ElementsAre(2, 4, 6, 8));
}

TEST_F(Running, TellsWhatASmallBufferLacks) {
  std::array<int64_t, 2> where{};
  outputs_[1] = output_into("where", where);
  ASSERT_EQ(run(), SPRAT_OK);
  b_[0] = 0;
  EXPECT_TRUE(gives(SPRAT_INVALID_ARGUMENT, "holds 16 bytes, but int64[1,3] takes 24", run()));
  EXPECT_EQ(outputs_[1].bytes, 24);
  EXPECT_THAT(shape_of(outputs_[1]), ElementsAre(1, 3));
  EXPECT_EQ(outputs_[0].data, nullptr);
}

TEST_F(Running, RefusesBadTensorsAndStaysGood) {
  struct Case {
    std::function<void()> spoil;
    sprat_status status;
    const char* words;
  };
  const std::vector<Case> cases = {
      {[&] { inputs_.pop_back(); }, SPRAT_INVALID_INPUT, "\"b\" is missing"},
      {[&] { inputs_.push_back({}); }, SPRAT_INVALID_INPUT, "input_count is 3"},
      {[&] { inputs_[1].name = "c"; }, SPRAT_INVALID_INPUT, "no input \"c\""},
      {[&] { inputs_[1].name = "a"; }, SPRAT_INVALID_INPUT, "given twice"},
      {[&] { inputs_[0].dtype = 0; }, SPRAT_INVALID_INPUT, "its dtype is 0"},
      {[&] { inputs_[0].dtype = SPRAT_INT32; }, SPRAT_INVALID_INPUT, "convert it to float32"},
      {[&] { inputs_[0].rank = 1000; }, SPRAT_INVALID_INPUT, "its rank is 1000"},
      {[&] { inputs_[0].shape[0] = -4; }, SPRAT_INVALID_INPUT, "the shape [-4]"},
      {[&] { inputs_[0].shape[0] = (int64_t{1} << 62) + 4; }, SPRAT_INVALID_INPUT, "no tensor has the shape"},
      {[&] { inputs_[0].bytes = 12; }, SPRAT_INVALID_INPUT, "has 12 bytes, but float32[4] takes 16"},
      {[&] { inputs_[0].data = nullptr; }, SPRAT_INVALID_INPUT, "its data is null"},
      {[&] { inputs_[0].data = reinterpret_cast<char*>(a_.data()) + 1; }, SPRAT_INVALID_INPUT,
       "multiple of 4"},
      {[&] { outputs_.pop_back(); }, SPRAT_INVALID_ARGUMENT, "output_count is 1"},
      {[&] { outputs_[1].name = "y"; }, SPRAT_INVALID_ARGUMENT,
       R"(no output "y"; the method gives "sum", "where")"},
      {[&] { outputs_[1].name = "sum"; }, SPRAT_INVALID_ARGUMENT, "given twice"},
      {[&] { outputs_[0].buffer = nullptr; }, SPRAT_INVALID_ARGUMENT, "its capacity is 32"},
      {[&] { outputs_[0].buffer = reinterpret_cast<char*>(sum_.data()) + 2; }, SPRAT_INVALID_ARGUMENT,
       "multiple of 4"},
      {[&] { inputs_[1].data = &sum_[4]; }, SPRAT_INVALID_ARGUMENT, R"(output "sum" overlaps input "b")"},
      {[&] {
         outputs_[0] = {nullptr, &a_[3], 4};
       },
       SPRAT_INVALID_ARGUMENT, R"(input "a" overlaps output "sum")"},
      {[&] {
         outputs_[1] = {nullptr, &sum_[6], 8};
       },
       SPRAT_INVALID_ARGUMENT, R"("sum" overlaps output "where")"},
      {[&] { inputs_[0].data = outputs_[1].data; }, SPRAT_INVALID_ARGUMENT,
       "the session's memory for output"},
  };
  ASSERT_EQ(run(), SPRAT_OK);
  for (const Case& each : cases) {
    const auto good = std::pair(inputs_, outputs_);
    each.spoil();
    EXPECT_TRUE(gives(each.status, each.words, run())) << each.words;
    std::tie(inputs_, outputs_) = good;
    ASSERT_EQ(run(), SPRAT_OK);
    EXPECT_THAT(elements_of<int64_t>(outputs_[1]), ElementsAre(1, 3));
  }
}

TEST_F(Running, AllocatesNothingWhenWarm) {
  const Signal signal;
  const sprat_run_options options = {.struct_size = sizeof options, .signal = signal.get()};
  ASSERT_EQ(run(), SPRAT_OK);
  const int64_t before = allocation_count();
  session_.run(inputs_, outputs_, &options);
  EXPECT_EQ(allocation_count(), before);
}

TEST_F(Running, SurvivesEachAllocationFailing) {
  for (const bool waits : {true, false}) {
    sprat_session* session = nullptr;
    const auto attempt = [&] {
      Completion completion;
      sprat_status status = sprat_session_create(program_.get(), nullptr, &session);
      if (status == SPRAT_OK) {
        status = waits ? sprat_run(session, inputs_.data(), 2, outputs_.data(), 2, nullptr)
                       : sprat_run_async(session, inputs_.data(), 2, outputs_.data(), 2, nullptr,
                                         Completion::ran, &completion);
      }
      if (!waits && status == SPRAT_OK) status = completion.wait();
      if (status == SPRAT_OUT_OF_MEMORY) throw std::bad_alloc();
      check(status);
    };
    const auto finish = [&] {
      if (session == nullptr) return;
      ASSERT_EQ(sprat_run(session, inputs_.data(), 2, outputs_.data(), 2, nullptr), SPRAT_OK);
      EXPECT_THAT(elements_of<int64_t>(outputs_[1]), ElementsAre(1, 3));
      sprat_release(session);
    };
    EXPECT_GT(fail_each_allocation({.attempt = attempt, .finish = finish}), 20);
  }
}

TEST(Sessions, RefuseABoolThatIsNeitherZeroNorOne) {
  Session session(compiled(negating_model()));
  std::array<uint8_t, 2> x = {0, 1};
  const sprat_input input = {nullptr, x.data(), 2, SPRAT_BOOL, 1, {2}};
  sprat_output output{};
  ASSERT_EQ(sprat_run(session.get(), &input, 1, &output, 1, nullptr), SPRAT_OK);
  EXPECT_THAT(elements_of<uint8_t>(output), ElementsAre(1, 0));
  x[1] = 255;
  EXPECT_TRUE(gives(SPRAT_INVALID_INPUT, "neither 0 nor 1",
                    sprat_run(session.get(), &input, 1, &output, 1, nullptr)));
}

TEST(Sessions, CarryStringsAndSequencesAsPlainTensors) {
  const Program program = compiled(doubling_model());
  const sprat_method_info& method = *program.info().methods[0];
  EXPECT_STREQ(method.inputs[0]->form, "string");
  ASSERT_EQ(method.output_count, 2);
  EXPECT_STREQ(method.outputs[0]->form, "sequence string");
  EXPECT_STREQ(method.outputs[1]->name, "y[0]");
  EXPECT_STREQ(method.outputs[1]->form, "item");

  Session session(program);
  const std::array<uint8_t, 4> x = {'a', 'b', 'c', 0};
  const sprat_input input = {nullptr, x.data(), 4, SPRAT_UINT8, 2, {2, 2}};
  std::array<sprat_output, 2> outputs{};
  ASSERT_EQ(sprat_run(session.get(), &input, 1, outputs.data(), 2, nullptr), SPRAT_OK);
  EXPECT_THAT(elements_of<int64_t>(outputs[0]), ElementsAre(1));
  EXPECT_THAT(elements_of<uint8_t>(outputs[1]), ElementsAre('a', 'b', 'a', 'b', 'c', 'c', 0, 0));
}

TEST(Sessions, ChooseAMethod) {
  EXPECT_EQ(factor_of(Program::compile({model_in(scaling_model(4), "only")})), 8);
  sprat_session* session = nullptr;
  EXPECT_TRUE(gives(SPRAT_INVALID_ARGUMENT, "\"other\"",
                    sprat_session_create(two_methods().get(), "third", &session)));
}

TEST(Sessions, KeepToAMemoryLimitAndTrim) {
  const sprat_config limit = {SPRAT_CONFIG_MEMORY_LIMIT, 64};
  Session session(compiled(scaling_model(3), {.config = &limit, .config_count = 1}));
  try {
    factor_of(session, 100);
    ADD_FAILURE() << "it ran beyond its limit";
  } catch (const Exception& error) {
    EXPECT_EQ(error.status(), SPRAT_OUT_OF_MEMORY);
  }
  EXPECT_EQ(sprat_session_limit_memory(session.get(), -1), SPRAT_INVALID_CONFIGURATION);
  session.limit_memory(0);
  EXPECT_EQ(factor_of(session, 100), 6);
  EXPECT_GT(session.memory(), 64);
  session.trim();
  EXPECT_EQ(session.memory(), 0);
  EXPECT_EQ(factor_of(session, 100), 6);
}

TEST(Sessions, EightThreadsShareAProgram) {
  const sprat_config threads = {SPRAT_CONFIG_THREADS, 2};
  const Saved saved(two_methods({.config = &threads, .config_count = 1}));
  const Program program = Program::load(saved.source());
  std::array<std::jthread, 8> runners;
  for (size_t i = 0; i < runners.size(); ++i) {
    runners[i] = std::jthread([&, i] {
      Session session(program, i % 2 == 0 ? "main" : "other");
      for (int64_t rows = 1; rows < 300; rows += 37) EXPECT_EQ(factor_of(session, rows), i % 2 == 0 ? 6 : 10);
    });
  }
}

// With its count of trips as it starts, a run ends only by its signal.
class RunOnAThread : public ::testing::Test {
 protected:
  sprat_status run() { return sprat_run(session_->get(), inputs_.data(), 2, outputs_.data(), 1, &options_); }
  sprat_status start(Completion& completion) {
    return sprat_run_async(session_->get(), inputs_.data(), 2, outputs_.data(), 1, &options_, Completion::ran,
                           &completion);
  }
  void expect_a_good_session() {
    signal_.reset();
    signal_.set_timeout(std::chrono::seconds(0));
    trips_ = {5};
    EXPECT_EQ(run(), SPRAT_OK);
    EXPECT_THAT(y_, ElementsAre(105));
  }

  std::optional<Session> session_{compiled(counting_model())};
  Signal signal_;
  sprat_run_options options_ = {.struct_size = sizeof options_, .signal = signal_.get()};
  std::array<int64_t, 1> trips_ = {int64_t{1} << 60};
  std::array<int64_t, 1> x_ = {100};
  std::array<int64_t, 1> y_{};
  std::array<sprat_input, 2> inputs_ = {input_from("trips", trips_, {}), input_from("x", x_, {})};
  std::array<sprat_output, 1> outputs_ = {output_into("y", y_)};
};

TEST_F(RunOnAThread, TimesOut) {
  signal_.set_timeout(std::chrono::milliseconds(5));
  EXPECT_EQ(run(), SPRAT_TIMED_OUT);
  std::future<void> future = session_->run_async(inputs_, outputs_, &options_);
  EXPECT_THAT([&] { future.get(); }, ::testing::ThrowsMessage<Exception>(HasSubstr("timeout")));
  expect_a_good_session();
  trips_ = {7};
  session_->run_async({input_from("x", x_, {}), input_from("trips", trips_, {})}, outputs_).get();
  EXPECT_THAT(y_, ElementsAre(107));
}

TEST_F(RunOnAThread, RefusesOtherCallsUntilItIsAborted) {
  Completion completion;
  Completion never;
  completion.inside = [&] {
    expect_a_good_session();
    EXPECT_EQ(sprat_signal_abort(nullptr), SPRAT_INVALID_HANDLE);
  };
  ASSERT_EQ(start(completion), SPRAT_OK);
  EXPECT_TRUE(gives(SPRAT_INVALID_ARGUMENT, "busy", run()));
  EXPECT_TRUE(gives(SPRAT_INVALID_ARGUMENT, "busy", start(never)));
  EXPECT_TRUE(gives(SPRAT_INVALID_ARGUMENT, "busy", sprat_session_trim(session_->get())));
  signal_.abort();
  EXPECT_EQ(completion.wait(), SPRAT_ABORTED);
  EXPECT_THAT(completion.message.data(), HasSubstr("aborted"));
  EXPECT_EQ(never.calls, 0);
}

TEST_F(RunOnAThread, OutlivesItsHandles) {
  std::optional<Profile> profile(std::in_place);
  options_.profile = profile->get();
  Completion completion;
  ASSERT_EQ(start(completion), SPRAT_OK);
  session_.reset();
  profile.reset();
  signal_.abort();
  EXPECT_EQ(completion.wait(), SPRAT_ABORTED);
}

TEST_F(RunOnAThread, MayBeReleasedByItsCallback) {
  trips_ = {3};
  sprat_session* const handle = session_->get();
  Completion completion;
  completion.inside = [&] { session_.reset(); };
  ASSERT_EQ(
      sprat_run_async(handle, inputs_.data(), 2, outputs_.data(), 1, nullptr, Completion::ran, &completion),
      SPRAT_OK);
  EXPECT_EQ(completion.wait(), SPRAT_OK);
  EXPECT_THAT(y_, ElementsAre(103));
  EXPECT_EQ(sprat_session_trim(handle), SPRAT_INVALID_HANDLE);
}

TEST_F(RunOnAThread, MayLoseItsSessionToAnotherThread) {
  trips_ = {50};
  sprat_session* const handle = session_->get();
  std::atomic<int> runs = 0;
  const std::jthread releaser([&] {
    while (runs == 0) std::this_thread::yield();
    session_.reset();
  });
  sprat_status status = SPRAT_OK;
  for (; status == SPRAT_OK; ++runs)
    status = sprat_run(handle, inputs_.data(), 2, outputs_.data(), 1, nullptr);
  EXPECT_EQ(status, SPRAT_INVALID_HANDLE);
  EXPECT_THAT(y_, ElementsAre(150));
}

}  // namespace
}  // namespace sprat::testing
