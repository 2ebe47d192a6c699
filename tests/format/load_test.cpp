#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "backend/registry.h"
#include "base/signal.h"
#include "devices/named_backends.h"
#include "format/fixture.h"
#include "harness/allocations.h"
#include "harness/temporary_folder.h"

namespace sprat::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;
using ::testing::UnorderedElementsAreArray;

// A file in memory, with the binary at `offset` and other bytes around it.
struct Archive {
  Archive(const Binary& binary, size_t offset) {
    const std::string contents = cat(std::string(offset, 'a'), characters(binary), "the next member");
    ensure(write(descriptor, contents.data(), contents.size()) == std::ssize(contents), "a write failed");
  }
  Archive(const Archive&) = delete;
  Archive& operator=(const Archive&) = delete;
  ~Archive() { ::close(descriptor); }

  int descriptor = memfd_create("archive", MFD_CLOEXEC);
};

struct View final : Storage {
  explicit View(std::span<const std::byte> viewed) : span(viewed) {}
  std::span<const std::byte> bytes() const override { return span; }
  std::span<const std::byte> span;
};

// The sections are the loop's constant, the NPU's weights and its fallback's.
class Loading : public ::testing::Test {
 protected:
  ::testing::AssertionResult works(const ProgramPtr& program) const {
    return identical(outputs_of(program, flow_inputs()), expected);
  }
  std::vector<std::string> devices_of(const format::LoadOptions& options) const {
    const ProgramPtr program = loaded(binary, options);
    std::vector<std::string> names;
    for (const runtime::BackendContext& entry : program->spec().contexts)
      names.push_back(entry.configuration);
    EXPECT_TRUE(close(outputs_of(program, flow_inputs()), expected, 1e-3));
    return names;
  }

  const Binary binary = saved(*built(flow_build()));
  const Values expected = outputs_of(built(flow_build()), flow_inputs());
  std::shared_ptr<Lender> lender = std::make_shared<Lender>(binary);
  Warnings warnings;
};

TEST_F(Loading, AFileIsNamedInErrorsAndWarnings) {
  const TemporaryFolder folder;
  const std::string path = folder.write("model.sprat", characters(binary));
  EXPECT_TRUE(works(format::load_file(path, usual())));
  format::load_file(path, without_npu());
  EXPECT_THAT(warnings.lines, ElementsAre(StartsWith(path + ": ")));
  EXPECT_THAT(error_of([&] { format::load_file(path, without_npu({.strict = true})); }),
              StartsWith("suboptimal: " + path));
  EXPECT_THAT(error_of([&] { format::load_file(path + "s", usual()); }), StartsWith("io: " + path));
}

TEST_F(Loading, ADescriptorMayHaveAnyOffset) {
  for (const int64_t offset : {0, 64, 16384 + 192, 4, 4099}) {
    SCOPED_TRACE(offset);
    warnings.lines.clear();
    const auto load = [&](bool strict) {
      return format::load_descriptor(Archive(binary, offset).descriptor, offset,
                                     strict ? usual({.strict = true}) : usual());
    };
    const ProgramPtr program = load(false);
    EXPECT_TRUE(works(program));
    EXPECT_TRUE(saved(*program) == binary);
    EXPECT_EQ(warnings.lines.size(), offset % 64 == 0 ? 0 : 1);
    EXPECT_THAT(error_of([&] { load(true); }), StartsWith(offset % 64 == 0 ? "no error" : "suboptimal"));
  }
}

TEST_F(Loading, RefusesBadArguments) {
  const Archive archive(binary, 0);
  int pipe_ends[2];
  ASSERT_EQ(pipe(pipe_ends), 0);
  const Memory memory(std::ssize(binary) + 8);
  std::ranges::copy(binary, memory.data() + 8);
  const auto from = [](std::span<const std::byte> bytes) {
    format::load_memory(std::make_shared<View>(bytes), usual());
  };
  const std::pair<std::function<void()>, const char*> cases[] = {
      {[] { format::load_descriptor(-1, 0, usual()); }, "descriptor -1 cannot be mapped"},
      {[&] { format::load_descriptor(pipe_ends[0], 0, usual()); }, "cannot be mapped"},
      {[&] { format::load_descriptor(archive.descriptor, -64, usual()); }, "offset -64 lies outside"},
      {[&] { format::load_descriptor(archive.descriptor, INT64_MAX, usual()); }, "lies outside"},
      {[] { format::load_memory(nullptr, usual()); }, "null or empty"},
      {[&] {
         from({memory.data(), 0});
       },
       "null or empty"},
      {[&] {
         from({memory.data() + 8, binary.size()});
       },
       "misaligned"},
      {[&] { format::load_provided({}, lender, usual()); }, "null or empty"},
      {[&] { format::load_provided(binary, nullptr, usual()); }, "no provider"},
      {[&] { loaded(binary, {.devices = {nullptr}}); }, "devices is null"},
  };
  for (const auto& [load, words] : cases) {
    EXPECT_THAT(error_of(load), AllOf(StartsWith("invalid_argument"), HasSubstr(words)));
  }
  for (const int end : pipe_ends) ::close(end);
  EXPECT_THAT(error_of([&] { loaded(binary, usual({.threads = -1})); }), StartsWith("invalid_configuration"));
}

TEST_F(Loading, TouchesNoWeight) {
  const format::Summary summary = format::summarize(binary);
  void* forbidden = mmap(nullptr, binary.size(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(forbidden, MAP_FAILED);
  lender->meddle = [&](size_t index, format::ProvidedSection& provided) {
    provided.data = static_cast<std::byte*>(forbidden) + summary.sections[index].offset;
  };
  const Warnings quiet;
  EXPECT_EQ(loaded_with(binary, lender)->parts().size(), 4);
  EXPECT_EQ(loaded_with(binary, lender, without_npu())->parts().size(), 4);
  munmap(forbidden, binary.size());
}

TEST_F(Loading, ProvidedSectionsLastAsLongAsTheProgram) {
  ProgramPtr program = loaded_with(binary, lender);
  EXPECT_THAT(lender->asked, ElementsAre(0, 1)) << "the fallback is not needed";
  EXPECT_TRUE(works(program));
  const Binary again = saved(*program);
  EXPECT_FALSE(format::summarize(again).needs[0].has_fallback);
  EXPECT_THAT(lender->released, IsEmpty());
  program.reset();
  EXPECT_THAT(lender->released, UnorderedElementsAreArray({0, 1}));
  EXPECT_TRUE(works(loaded(again)));
}

TEST_F(Loading, AProviderMayGiveDescriptors) {
  const format::Summary summary = format::summarize(binary);
  const Archive archive(binary, 192);
  lender->meddle = [&](size_t index, format::ProvidedSection& provided) {
    provided = {nullptr, archive.descriptor, 192 + summary.sections[index].offset, provided.size};
  };
  EXPECT_TRUE(works(loaded_with(binary, lender, usual({.verify_weights = true}))));
  EXPECT_THAT(lender->released, UnorderedElementsAreArray({0, 1}));
}

TEST_F(Loading, EachFailureOfAProviderReleasesAllThatItGave) {
  using Provided = format::ProvidedSection;
  const Archive archive(binary, 0);
  const int64_t near_end = std::ssize(binary) / 64 * 64;
  Signal signal;
  const std::pair<std::function<void(Provided&)>, const char*> cases[] = {
      {[](Provided&) { fail(ErrorCode::io, "no buffer"); }, "io: no buffer"},
      {[](Provided&) { fail(ErrorCode::other_device, "no heap"); }, "other_device: no heap"},
      {[](Provided& given) { given.data = nullptr; }, "invalid_argument: .*is null"},
      {[](Provided& given) { given.data += 32; }, "invalid_argument: .*misaligned"},
      {[](Provided& given) { --given.size; }, "invalid_argument: .*give all"},
      {[&](Provided& given) {
         given = {nullptr, archive.descriptor, 8, given.size};
       },
       "invalid_argument: .*misaligned"},
      {[&](Provided& given) {
         given = {nullptr, archive.descriptor, -64, given.size};
       },
       "invalid_argument: .*outside"},
      {[&](Provided& given) {
         given = {nullptr, archive.descriptor, near_end, given.size};
       },
       "invalid_argument: .*give all"},
      {[](Provided& given) {
         given = {nullptr, INT32_MAX, 0, given.size};
       },
       "invalid_argument: .*cannot be mapped"},
      {[](Provided& given) { *const_cast<std::byte*>(given.data) ^= std::byte{1}; },
       "damaged_binary: .*checksum"},
      {[&](Provided&) { signal.abort(); }, "aborted"},
  };
  for (const auto& [fault, error] : cases) {
    for (const size_t victim : {0, 1}) {
      SCOPED_TRACE(cat(error, " at ", victim));
      signal.reset();
      const Signal::Claim claim(&signal);
      const SignalScope scope(claim);
      lender->asked = lender->released = {};
      lender->meddle = [victim, meddle = fault](size_t index, Provided& given) {
        if (index == victim) meddle(given);
      };
      EXPECT_THAT(error_of([&] { loaded_with(binary, lender, usual({.verify_weights = true})); }),
                  ::testing::ContainsRegex(cat('^', error)));
      EXPECT_GE(lender->asked.size(), victim);
      EXPECT_THAT(lender->released, UnorderedElementsAreArray(lender->asked));
    }
  }
}

TEST_F(Loading, EachFailedAllocationReleasesAllThatWasProvided) {
  const Binary small = saved(*built({{R"(graph (%x: float32[s0,8]) {
    %w = constant float32[8,8] random(1) %c = constant int8[2000] {1} %y = matmul(%x, %w) return %y, %c })"}}));
  lender = std::make_shared<Lender>(small);
  const format::LoadOptions options = usual();
  const auto check_accounts = [&] {
    EXPECT_THAT(lender->released, UnorderedElementsAreArray(lender->asked));
    lender->asked.clear();
    lender->released.clear();
  };
  EXPECT_GT(fail_each_allocation(
                {.attempt = [&] { saved(*loaded_with(small, lender, options)); }, .finish = check_accounts}),
            100);
}

TEST_F(Loading, AGivenDeviceStandsInForItsKind) {
  const auto given = [](const std::vector<std::string>& configurations) {
    format::LoadOptions options = without_npu({.strict = true});
    options.devices = devices::backends_named(configurations);
    return options;
  };
  EXPECT_THAT(devices_of(usual()), ElementsAre(kNpu, "cpu"));
  EXPECT_THAT(devices_of(given({"reference:name=dsp"})), ElementsAre("reference:name=dsp", "cpu"));
  EXPECT_THAT(devices_of(given({"reference:name=dsp", "reference:name=npu"})),
              ElementsAre("reference:name=npu", "cpu"));
  EXPECT_THAT(devices_of({.devices = devices::backends_named({"cpu", kNpu})}), ElementsAre(kNpu, "cpu"));
  EXPECT_THAT(warnings.lines, IsEmpty());
}

TEST_F(Loading, TurnsToTheFallback) {
  EXPECT_THAT(devices_of(without_npu()), ElementsAre("cpu", "cpu"));
  EXPECT_THAT(warnings.lines, ElementsAre(AllOf(HasSubstr(kNpu), HasSubstr("its driver is missing"))));
  loaded_with(binary, lender, without_npu());
  EXPECT_THAT(lender->asked, ElementsAre(0, 2));

  format::LoadOptions weaker = usual();
  weaker.devices = {devices::backend_named("reference:refuse=matmul")};
  lender->asked = lender->released = {};
  const ProgramPtr program = loaded_with(binary, lender, weaker);
  EXPECT_THAT(lender->asked, ElementsAre(0, 1, 2));
  EXPECT_THAT(lender->released, ElementsAre(1));
  EXPECT_TRUE(identical(outputs_of(loaded(saved(*program), without_npu({.strict = true})), flow_inputs()),
                        outputs_of(program, flow_inputs())));
}

TEST_F(Loading, WithoutAFallbackTheDeviceIsNeeded) {
  Build build = flow_build();
  build.fallback = false;
  const Binary bare = saved(*built(build));
  const format::LoadOptions weaker = {.devices = devices::backends_named({"reference:refuse=matmul", "cpu"})};
  for (const format::LoadOptions& options : {without_npu(), weaker, format::LoadOptions()}) {
    EXPECT_THAT(error_of([&] { loaded(bare, options); }),
                AllOf(StartsWith("other_device"), HasSubstr(kNpu), HasSubstr("with a CPU fallback")));
  }
  for (const backend::DeviceCounters& device : backend::device_counters()) {
    EXPECT_EQ(device.contexts_created, device.contexts_freed) << device.configuration;
  }
}

TEST_F(Loading, GivenSettingsWinOverStoredOnes) {
  Build build = flow_build();
  build.settings = {.threads = 3, .memory_limit = 1 << 20, .strict = true};
  const Binary stored = saved(*built(build));
  const runtime::Settings settings = loaded(stored, usual({.threads = 0}))->spec().settings;
  EXPECT_EQ(settings.threads, 0);
  EXPECT_EQ(settings.memory_limit, 1 << 20);
  EXPECT_EQ(settings.verify_weights, std::nullopt);
  EXPECT_THAT(error_of([&] { loaded(stored, without_npu()); }), StartsWith("suboptimal"));
  EXPECT_EQ(error_of([&] { loaded(stored, without_npu({.strict = false})); }), "no error");
}

TEST_F(Loading, AProfileGetsThePhases) {
  runtime::Profile profile;
  format::LoadOptions options = usual({.verify_weights = true});
  options.profile = &profile;
  format::load_descriptor(Archive(binary, 0).descriptor, 0, options);
  std::vector<std::string> names;
  for (const runtime::PhaseRecord& phase : profile.phases()) names.push_back(phase.name);
  EXPECT_THAT(names, ElementsAre("map", "structure", "weights", "verify", "devices", "back ends", "link"));
}

TEST_F(Loading, TimesOut) {
  Signal signal;
  signal.set_timeout(std::chrono::nanoseconds(1));
  const Signal::Claim claim(&signal);
  const SignalScope scope(claim);
  EXPECT_THAT(error_of([&] { loaded(binary); }), StartsWith("timed_out"));
}

}  // namespace
}  // namespace sprat::testing
