#include "backend/registry.h"

#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <latch>
#include <optional>
#include <thread>

#include "backend/configuration.h"
#include "harness/errors.h"

namespace sprat::backend {
namespace {

using sprat::testing::error_of;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::IsEmpty;

// A vendor's library: it counts what is open, and says in which order that came and went.
class Vendor {
 public:
  class Resource {
   public:
    Resource(Vendor& vendor, std::string name) : vendor_(vendor), name_(std::move(name)) {
      if (vendor.fails_at == name_) fail(ErrorCode::unsupported, "no ", name_);
      vendor_.note("+" + name_, 1);
    }
    Resource(const Resource&) = delete;
    Resource& operator=(const Resource&) = delete;
    ~Resource() { vendor_.note("-" + name_, -1); }

   private:
    Vendor& vendor_;
    std::string name_;
  };

  void note(std::string event, int change) {
    const std::lock_guard lock(mutex_);
    events.push_back(std::move(event));
    open += change;
    most_open = std::max(most_open, open);
  }

  std::string fails_at;
  std::vector<std::string> events;
  int open = 0;
  int most_open = 0;

 private:
  std::mutex mutex_;
};

class VendorContext final : public Context {
 public:
  explicit VendorContext(Vendor& vendor) : context_(vendor, "context") {}
  const Part& part(size_t /*index*/) const override { internal_error("it has no parts"); }
  int64_t weight_bytes() const override { return 0; }

 private:
  Vendor::Resource context_;
};

class VendorBackend final : public Backend {
 public:
  explicit VendorBackend(Vendor& vendor)
      : vendor_(vendor), library_(vendor, "library"), logger_(vendor, "logger"), device_(vendor, "device") {}
  std::string_view name() const override { return "vendor"; }
  Limits limits() const override { return {}; }
  std::optional<std::string> refusal(const ir::Node& /*node*/) const override { return std::nullopt; }
  std::unique_ptr<const Context> compile(std::vector<ir::Graph> /*parts*/, ThreadPool& /*pool*/,
                                         Precision /*precision*/) const override {
    return std::make_unique<VendorContext>(vendor_);
  }

 private:
  Vendor& vendor_;
  Vendor::Resource library_, logger_, device_;
};

constexpr int kResourcesOfADevice = 3;

class Registry : public ::testing::Test {
 protected:
  // The counters last as long as the process, so each test has configurations of its own.
  static std::string configuration(std::string_view options) {
    return cat(::testing::UnitTest::GetInstance()->current_test_info()->name(), options);
  }

  Recipe recipe(std::string_view options = "") {
    return {configuration(options), [this] { return std::make_unique<VendorBackend>(vendor_); }};
  }

  std::shared_ptr<const Context> load() {
    ThreadPool pool(1);
    const std::shared_ptr<const Backend> backend = acquire(recipe());
    return share(backend, backend->compile({}, pool, Precision::fp32));
  }

  static DeviceCounters counters(std::string_view options = "") {
    const std::vector<DeviceCounters> all = device_counters();
    return all.at(std::ranges::find(all, configuration(options), &DeviceCounters::configuration) -
                  all.begin());
  }

  Vendor vendor_;
};

TEST_F(Registry, UsersShareOneDeviceWhichClosesWithTheLast) {
  std::shared_ptr<const Context> first = load();
  std::shared_ptr<const Context> second = load();
  first.reset();
  EXPECT_EQ(counters().closed, 0);
  second.reset();
  EXPECT_THAT(vendor_.events, ElementsAre("+library", "+logger", "+device", "+context", "+context",
                                          "-context", "-context", "-device", "-logger", "-library"));
  const DeviceCounters after = counters();
  EXPECT_THAT(
      (std::array{after.opened, after.reused, after.closed, after.contexts_created, after.contexts_freed}),
      ElementsAre(1, 1, 1, 2, 2));
}

TEST_F(Registry, TwoConfigurationsGetTwoDevices) {
  const auto small = acquire(recipe(":soc=1"));
  const auto large = acquire(recipe(":soc=2"));
  EXPECT_NE(small, large);
  EXPECT_EQ(acquire(recipe(":soc=1")), small);
  EXPECT_EQ(vendor_.open, 2 * kResourcesOfADevice);
}

TEST_F(Registry, LoadUnloadLoadOpensAgainAndSharesAgain) {
  load();
  EXPECT_EQ(vendor_.open, 0);
  const auto again = load();
  load();
  EXPECT_EQ(counters().opened, 2);
}

TEST_F(Registry, AScopeKeepsADeviceThroughAHundredLoads) {
  {
    const KeepWarm outer;
    for (int i = 0; i < 100; ++i) {
      const KeepWarm inner;
      load();
    }
    EXPECT_EQ(vendor_.open, kResourcesOfADevice);
  }
  EXPECT_EQ(counters().opened, 1);
  EXPECT_EQ(counters().contexts_freed, 100);
  EXPECT_EQ(vendor_.open, 0);
}

TEST_F(Registry, EveryOrderOfDestructionClosesTheDeviceLast) {
  std::array order = {0, 1, 2, 3};
  do {
    std::array<std::shared_ptr<const void>, 4> holders = {acquire(recipe()), load(),
                                                          std::make_shared<KeepWarm>(), load()};
    for (const int next : order) {
      EXPECT_GE(vendor_.open, kResourcesOfADevice);
      holders.at(next).reset();
    }
    EXPECT_EQ(vendor_.open, 0);
    EXPECT_EQ(vendor_.events.back(), "-library");
  } while (std::ranges::next_permutation(order).found);
  EXPECT_EQ(counters().opened, 24);
}

TEST_F(Registry, AFailedStartLeavesNothingBehind) {
  const KeepWarm scope;
  vendor_.fails_at = "device";
  EXPECT_EQ(error_of([&] { load(); }), "unsupported: no device");
  EXPECT_THAT(vendor_.events, ElementsAre("+library", "+logger", "-logger", "-library"));
  vendor_.fails_at = "context";
  EXPECT_EQ(error_of([&] { load(); }), "unsupported: no context");
  vendor_.fails_at = "";
  load();
  EXPECT_THAT((std::array{counters().failed, counters().opened, counters().contexts_created}),
              ElementsAre(1, 1, 1));
}

TEST_F(Registry, ThreadsNeverHaveTwoDevicesOfOneConfiguration) {
  std::vector<std::jthread> threads(8);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < 500; ++i) {
        const std::unique_ptr<KeepWarm> scope = i % 7 == 0 ? std::make_unique<KeepWarm>() : nullptr;
        acquire(recipe());
      }
    });
  }
  threads.clear();
  EXPECT_EQ(vendor_.most_open, kResourcesOfADevice);
  EXPECT_EQ(counters().opened + counters().reused, 8 * 500);
  EXPECT_EQ(counters().closed, counters().opened);
}

// Holds a thread inside the opening of a device for as long as it lives.
class SlowStart {
 public:
  explicit SlowStart(Recipe recipe)
      : thread_([this, recipe = std::move(recipe)] {
          acquire({recipe.configuration, [&] {
                     entered_.count_down();
                     released_.wait();
                     return recipe.open();
                   }});
        }) {
    entered_.wait();
  }
  ~SlowStart() { released_.count_down(); }

 private:
  std::latch entered_{1};
  std::latch released_{1};
  std::jthread thread_;
};

TEST_F(Registry, AThreadThatIsOpeningHoldsUpNoOtherDevice) {
  const SlowStart slow(recipe(":slow"));
  load();
  EXPECT_EQ(counters().closed, 1);
  EXPECT_EQ(counters(":slow").opened, 0);
}

TEST_F(Registry, AChildOfForkOpensWhatItsParentWasOpening) {
  const SlowStart slow(recipe());
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(load() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST_F(Registry, AtExitNothingCallsALibraryThatIsGone) {
  const auto exit_with_a_static_program = [&] {
    // In the order of their destruction: the library's own statics, the program, and this check.
    static const Vendor* const watched = &vendor_;
    static_cast<void>(std::atexit([] { _exit(watched->open); }));
    static std::shared_ptr<const Context> program;
    program = load();
    std::exit(0);  // NOLINT(concurrency-mt-unsafe): the child has one thread.
  };
  EXPECT_EXIT(exit_with_a_static_program(), ::testing::ExitedWithCode(kResourcesOfADevice + 1), "");
}

TEST(Configuration, GivesEachKindOfOption) {
  Configuration configuration("npu:fast:cores=4:skip=erf+exp:soc=SM8750:exact=false");
  EXPECT_EQ(configuration.backend(), "npu");
  EXPECT_TRUE(configuration.take_flag("fast"));
  EXPECT_FALSE(configuration.take_flag("exact"));
  EXPECT_EQ(configuration.take_integer("cores", 1, 1, 8), 4);
  EXPECT_EQ(configuration.take_integer("priority", 7, 1, 8), 7);
  EXPECT_THAT(configuration.take_list("skip"), ElementsAre("erf", "exp"));
  EXPECT_THAT(configuration.take_list("only"), IsEmpty());
  EXPECT_EQ(configuration.take_text("soc"), "SM8750");
  configuration.check_all_taken();
}

TEST(Configuration, SaysWhatIsWrong) {
  const auto error_for = [](std::string_view text) {
    return error_of([&] {
      Configuration configuration(text);
      configuration.take_integer("cores", 1, 1, 8);
      configuration.take_flag("fast");
      configuration.check_all_taken();
    });
  };
  EXPECT_EQ(error_for("npu:slow"),
            R"(invalid_argument: back end "npu:slow": there is no option "slow"; it has cores, fast)");
  for (const char* text : {"npu:cores=9", "npu:cores=4x", "npu:cores", "npu:cores=99999999999999999999"}) {
    EXPECT_THAT(error_for(text), EndsWith("cores must be a whole number from 1 to 8"));
  }
  EXPECT_THAT(error_for("npu:fast=1"), EndsWith("fast must be true or false"));
  EXPECT_THAT(error_for("npu:fast:fast"), EndsWith(R"("fast" is given twice)"));
  EXPECT_THAT(error_for("npu::"), EndsWith("write each option as :NAME=VALUE"));
}

}  // namespace
}  // namespace sprat::backend
