#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/signal.h"
#include "devices/named_backends.h"
#include "format/fixture.h"
#include "harness/interpret.h"
#include "harness/literals.h"
#include "harness/random_graph.h"
#include "harness/temporary_folder.h"

namespace sprat::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

Values layouts_inputs() {
  return {random_tensor(DType::f32, {1, 16, 16, 16}, 1), literal("int64[3] {19, 0, -2}"),
          random_tensor(DType::f32, {1, 8}, 2)};
}

TEST(RoundTrip, KeepsControlFlowAndDynamicSizesOnEveryBackEnd) {
  const ir::Graph graph = ir::parse(golden_text("flow.txt"));
  for (const std::vector<std::string>& backends :
       {std::vector<std::string>{"cpu"}, {"reference"}, {kNpu, "cpu"}}) {
    SCOPED_TRACE(join(backends));
    const ProgramPtr original = built({{golden_text("flow.txt")}, backends, true, {.threads = 3}, true});
    const Binary binary = saved(*original);
    const ProgramPtr copy = loaded(binary, usual({.strict = true}));
    for (const Values& inputs :
         {flow_inputs(3, 2, true), flow_inputs(1, 5, false), flow_inputs(2, 0, true)}) {
      EXPECT_TRUE(identical(outputs_of(copy, inputs), outputs_of(original, inputs)));
      EXPECT_TRUE(close(outputs_of(copy, inputs), interpret(graph, inputs), 1e-3));
    }
    EXPECT_THAT(error_of([&] { outputs_of(copy, flow_inputs(65)); }),
                StartsWith(R"(invalid_input: Gemm "project": 65 rows are more than 64)"));
    EXPECT_TRUE(saved(*loaded(binary)) == binary);
    EXPECT_TRUE(saved(*built({{golden_text("flow.txt")}, backends, true, {.threads = 3}, true})) == binary);
  }
}

TEST(RoundTrip, KeepsRandomGraphsBitForBit) {
  const auto backends = devices::backends_named({"reference:name=npu:refuse=add+conv", "cpu"});
  ThreadPool pool(1);
  for (uint64_t seed = 0; seed < random_graph_count(40); ++seed) {
    SCOPED_TRACE(seed);
    const ir::Graph graph = random_graph(seed);
    const ProgramPtr original = compiler::compile(graph.clone(), std::span(backends).subspan(seed % 2), pool,
                                                  {.fallback = backends[1]});
    const Binary binary = saved(*original);
    const ProgramPtr copy = loaded(binary);
    const Values inputs = random_graph_inputs(graph, seed);
    ASSERT_TRUE(identical(outputs_of(copy, inputs), outputs_of(original, inputs)));
    ASSERT_TRUE(saved(*copy) == binary);
    const Warnings quiet;
    ASSERT_TRUE(agree(outputs_of(loaded(binary, without_npu()), inputs), interpret(graph, inputs)));
  }
}

TEST(RoundTrip, NeedsNoPartAndNoWeight) {
  const Binary binary =
      saved(*built({{"graph (%x: int8[s0]) { %c = constant int8[0] {} return %x, %c, %x }"}}));
  EXPECT_EQ(format::verify(binary).structure_bytes, std::ssize(binary));
  const ir::Tensor x = literal("int8[2] {1, 2}");
  EXPECT_TRUE(identical(outputs_of(loaded(binary), {x}), {x, literal("int8[0] {}"), x}));
}

TEST(RoundTrip, MethodsNumberTheirSymbolsApart) {
  const ProgramPtr copy = loaded(saved(*built({{"graph (%x: int8[s0]) { %y = neg(%x) return %y }", R"(
    graph (%n: int64[]) { read_dims(%n) values=[i0] %y = iota() shape=[max(i0, 0)] return %y })"}})));
  EXPECT_TRUE(identical(outputs_of(copy, {literal("int8[1] {4}")}), {literal("int8[1] {-4}")}));
  EXPECT_TRUE(identical(outputs_of(copy, {literal("int64[] {2}")}, "m1"), {literal("int64[2] {0, 1}")}));
}

TEST(RoundTrip, MethodsShareTheirWeights) {
  const auto method = [](int rows, int own_seed) {
    return cat("graph (%x: float32[", rows, ",512]) { %w = constant float32[512,512] random(1) ",
               "%own = constant float32[512] random(", own_seed, ") %table = constant int32[300] random(9) ",
               "%h = matmul(%x, %w) %o = reshape(%own) shape=[1,512] %y = mul(%h, %o) return %y, %table }");
  };
  const Binary one = saved(*built({{method(1, 2)}}));
  const ProgramPtr original = built({{method(1, 2), method(2, 3)}});
  const Binary two = saved(*original);
  EXPECT_LT(two.size() * 100, one.size() * 105);

  std::vector<std::optional<size_t>> owners;
  for (const format::Section& section : format::verify(two).sections) {
    EXPECT_EQ(section.offset % 16384, 0);
    owners.push_back(section.method);
  }
  EXPECT_THAT(owners, ElementsAre(std::nullopt, std::nullopt, 0, 1));
  const auto lender = std::make_shared<Lender>(two);
  const ProgramPtr copy = loaded_with(two, lender);
  EXPECT_THAT(lender->asked, ElementsAre(0, 1, 2, 3));
  const Values inputs = {random_tensor(DType::f32, {2, 512}, 1)};
  EXPECT_TRUE(identical(outputs_of(copy, inputs, "m1"), outputs_of(original, inputs, "m1")));
  EXPECT_TRUE(saved(*copy) == two);
}

TEST(Summary, TellsWhatABinaryTakesAndNeeds) {
  Build build = flow_build();
  build.settings = {.memory_limit = int64_t{5} << 32, .strict = false};
  const Binary binary = saved(*built(build));
  const format::Summary summary = format::summarize(std::span(binary).first(format::structure_bytes(binary)));
  EXPECT_TRUE(format::is_binary(binary));
  EXPECT_EQ(summary.version, 1);
  EXPECT_EQ(summary.total_bytes, std::ssize(binary));
  ASSERT_EQ(summary.methods.size(), 1);
  const runtime::TensorSpec& x = summary.methods[0].signature.inputs().at(0);
  EXPECT_EQ(x.name, "x");
  EXPECT_EQ(x.dtype, DType::f32);
  EXPECT_TRUE(x.shape == (std::vector<runtime::DeclaredSize>{"s0", 8}));
  std::vector<std::string> needs;
  for (const format::Need& need : summary.needs)
    needs.push_back(cat(need.configuration, ' ', need.parts, need.has_fallback ? " or cpu" : ""));
  EXPECT_THAT(needs, ElementsAre(cat(kNpu, " 3 or cpu"), "cpu 1"));
  EXPECT_EQ(summary.settings.memory_limit, int64_t{5} << 32);
  EXPECT_EQ(summary.settings.strict, false);
  EXPECT_EQ(summary.settings.threads, std::nullopt);
  EXPECT_THAT(summary.compile_options, ElementsAre(std::pair("made by", "a test")));
}

// A file of 3 MiB, which is written in several pieces, over an older one.
class Overwriting : public ::testing::Test {
 protected:
  // Gives the status of a child that saves, after `prepare`, with at most 1 MiB of disk.
  int status_with_small_disk(void (*on_full_disk)(int), const std::function<bool(std::string)>& expected) {
    const pid_t child = fork();
    if (child == 0) {
      const rlimit limit = {1 << 20, 1 << 20};
      if (signal(SIGXFSZ, on_full_disk) == SIG_ERR || setrlimit(RLIMIT_FSIZE, &limit) != 0) _exit(2);
      _exit(expected(error_of([&] { format::save(*program, path); })) ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    return status;
  }

  void expect_only(std::string_view contents) const {
    EXPECT_TRUE(characters(contents_of(path)) == contents);
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
  }

  TemporaryFolder folder;
  std::string path = folder.write("model.sprat", "the old file");
  ProgramPtr program = built({{"graph () { %c = constant int64[400000] {7} return %c }"}});
};

TEST_F(Overwriting, LeavesAProgramThatMapsTheOldFileWorking) {
  format::save(*program, path);
  const ProgramPtr mapped = format::load_file(path, usual());
  format::save(*mapped, path);
  expect_only(characters(saved(*program)));
  format::save(*built({{"graph () { %c = constant int64[400000] {8} return %c }"}}), path);
  EXPECT_EQ(outputs_of(mapped, {})[0].integer_at(399999), 7);
}

TEST_F(Overwriting, SurvivesAFullDisk) {
  const auto names_file = [&](const std::string& error) { return error.starts_with("io: " + path); };
  EXPECT_EQ(status_with_small_disk(SIG_IGN, names_file), 0);
  expect_only("the old file");
}

TEST_F(Overwriting, SurvivesAKillHalfWay) {
  const int status = status_with_small_disk([](int) { kill(getpid(), SIGKILL); }, &std::string::empty);
  EXPECT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
  expect_only("the old file");
}

TEST_F(Overwriting, SurvivesAnAbort) {
  Signal signal;
  const Signal::Claim claim(&signal);
  const SignalScope scope(claim);
  signal.abort();
  EXPECT_THAT(error_of([&] { format::save(*program, path); }), StartsWith("aborted"));
  expect_only("the old file");
}

TEST_F(Overwriting, NamesWhatIsMissing) {
  EXPECT_THAT(error_of([&] { format::save(*program, path + "s/model.sprat"); }),
              AllOf(StartsWith("io: " + path), HasSubstr("create its folder")));
  EXPECT_THAT(error_of([&] { format::save(*program, [](int64_t) { return nullptr; }); }),
              StartsWith("out_of_memory"));
}

// Every release must pass this on the file as it was first made. See golden/README.md.
TEST(Golden, Version1StillRuns) {
  const Binary binary = contents_of(SPRAT_ROOT "/tests/format/golden/version1.sprat");
  const format::Summary summary = format::verify(binary);
  EXPECT_EQ(summary.version, 1);
  for (const char* layout : {"dense", "plain", "matrix", "filters", "depthwise", "winograd2", "winograd4"}) {
    EXPECT_THAT(characters(binary).substr(0, summary.structure_bytes), HasSubstr(layout));
  }
  const Values flow = interpret(ir::parse(golden_text("flow.txt")), flow_inputs());
  const Values layouts = interpret(ir::parse(golden_text("layouts.txt")), layouts_inputs());
  const Warnings quiet;
  for (const format::LoadOptions& options : {usual(), without_npu()}) {
    const ProgramPtr program = loaded(binary, options);
    EXPECT_TRUE(close(outputs_of(program, flow_inputs()), flow, 1e-3));
    EXPECT_TRUE(close(outputs_of(program, layouts_inputs(), "m1"), layouts, 1e-4));
  }
}

#ifdef SPRAT_HAS_VULKAN
TEST(Golden, Version1StillRunsOnVulkan) {
  const Warnings quiet;
  const ProgramPtr program =
      format::load_file(SPRAT_ROOT "/tests/format/golden/version1-vulkan.sprat", usual());
  EXPECT_TRUE(close(outputs_of(program, flow_inputs()),
                    interpret(ir::parse(golden_text("flow.txt")), flow_inputs()), 1e-3));
  EXPECT_TRUE(close(outputs_of(program, layouts_inputs(), "m1"),
                    interpret(ir::parse(golden_text("layouts.txt")), layouts_inputs()), 1e-4));
}
#endif

TEST(Golden, IsMadeOnRequest) {
  const char* folder = std::getenv("SPRAT_WRITE_BINARIES");
  if (folder == nullptr) GTEST_SKIP() << "it writes files only if SPRAT_WRITE_BINARIES names a folder";
  const Build golden = {
      .graphs = {golden_text("flow.txt"), golden_text("layouts.txt")},
      .backends = {"reference:name=npu:refuse=erf+conv", "cpu"},
      .fallback = true,
      .settings = {.threads = 2, .memory_limit = 1 << 30, .strict = false, .verify_weights = true}};
  format::save(*built(golden), cat(folder, "/golden.sprat"));
  format::save(*built({.graphs = golden.graphs, .backends = {"vulkan"}}),
               cat(folder, "/golden-vulkan.sprat"));

  const auto write_seed = [&](std::string_view name, const Build& build) {
    const Binary binary = saved(*built(build));
    const int64_t length = format::verify(binary).structure_bytes;
    std::ofstream(cat(folder, '/', name), std::ios::binary)
        << characters(binary).substr(0, length).substr(format::kHeaderBytes);
  };
  write_seed("flow", flow_build());
  write_seed("layouts", {{golden_text("layouts.txt")}});
  for (const char* name : {"control", "indexing", "network"}) {
    const std::string text(characters(contents_of(cat(SPRAT_ROOT "/fuzz/seeds/text/", name, ".txt"))));
    write_seed(name, {{text}});
    write_seed(cat(name, "-reference"), {{text}, {"reference"}});
  }
}

}  // namespace
}  // namespace sprat::testing
