// What the CPU and the reference save, and what they make of it when it is old, foreign or damaged.
#include <gmock/gmock.h>
#include <sys/mman.h>

#include <cstring>
#include <numeric>

#include "backend/stored_parts.h"
#include "backends/cpu/cpu_backend.h"
#include "backends/cpu/kernel_sets.h"
#include "backends/cpu/weight_layout.h"
#include "backends/reference/reference_backend.h"
#include "backends/reloading.h"
#include "base/arithmetic.h"
#include "compiler/compile.h"
#include "harness/errors.h"
#include "harness/random_graph.h"
#include "harness/tensors.h"
#include "ir/text.h"
#include "runtime/session.h"

namespace sprat::testing {
namespace {

using ::testing::AllOf;
using ::testing::AnyOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

// A weight in each layout, with sizes that fill no panel.
constexpr std::string_view kEveryLayout =
    R"(graph (%x: float32[1,28,28,24], %y: float32[1,4,4,40], %a: float32[s0,5]) {
  %w4 = constant float32[20,24,3,3] random(1)
  %bias = constant float32[20] random(2)
  %c = conv(%x, %w4, %bias) strides=[1,1] dilations=[1,1] before=[1,1] after=[1,1] channels_last=true
  %wd = constant float32[20,1,3,3] random(3)
  %d = conv(%c, %wd) strides=[2,2] dilations=[1,1] before=[1,1] after=[1,1] groups=20 channels_last=true
  %wg = constant float32[18,20,2,2] random(4)
  %g = conv(%y, %wg) strides=[1,1] dilations=[1,1] before=[0,0] after=[0,0] groups=2 channels_last=true
  %wm = constant float32[5,19] random(5)
  %m = matmul(%a, %wm)
  %half = constant float32[] {0.5}
  %h = mul(%m, %half)
  return %d, %g, %h
})";

constexpr std::string_view kProduct = R"(graph (%a: float32[s0,s1]) {
  %w = constant float32[2,9] {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18}
  %m = matmul(%a, %w)
  return %m
})";

ThreadPool& saving_pool() {
  static ThreadPool pool(1);
  return pool;
}

std::shared_ptr<const runtime::Program> program_of(std::string_view text, const backend::Backend& backend) {
  return compiler::compile(ir::parse(text), backend, saving_pool(), {.optimize = false});
}

std::vector<ir::Tensor> results_of(std::shared_ptr<const runtime::Program> program,
                                   const std::vector<ir::Tensor>& inputs) {
  return runtime::Session(std::move(program), saving_pool()).run(inputs);
}

Saved saved_from(const runtime::Program& program) {
  return Saved(program.spec().contexts.at(0).context->save());
}

std::vector<ir::Graph> graphs_of(std::string_view text) {
  std::vector<ir::Graph> graphs;
  graphs.push_back(ir::parse(text));
  return graphs;
}

std::vector<std::string> layouts_in(const Saved& saved) {
  std::vector<std::span<const std::byte>> spans;
  spans.reserve(saved.weights.size());
  for (const Memory& weight : saved.weights) spans.emplace_back(weight.data(), weight.size());
  const backend::StoredParts parts = backend::restore_parts({saved.code, spans}, cpu::packed_bytes);
  std::vector<std::string> layouts;
  layouts.reserve(parts.weights.size());
  for (const backend::StoredWeight& weight : parts.weights) layouts.push_back(weight.packing.layout);
  return layouts;
}

/// The graph, with the second operand of its first node stored as `packing` says.
Saved stored_as(std::string_view text, const backend::Packing& packing, std::span<const std::byte> bytes) {
  const std::vector<ir::Graph> graphs = graphs_of(text);
  const backend::StoredWeight weight = {
      backend::key_of(*graphs[0].nodes()[0]->input(1)->constant()), packing, {bytes, {0}}};
  return Saved(backend::store_parts(graphs, {&weight, 1}));
}

/// Of a part with one input and one output, all float32.
std::vector<float> run_part(const backend::Part& part, const ir::Bindings& sizes,
                            const std::vector<float>& input, size_t count) {
  const std::unique_ptr<backend::BoundPart> bound = part.bind(sizes, 1);
  const Memory workspace(bound->workspace_bytes());
  std::vector<float> output(count);
  const auto* from = reinterpret_cast<const std::byte*>(input.data());
  auto* to = reinterpret_cast<std::byte*>(output.data());
  bound->run({{&from, 1}, {&to, 1}, workspace.data(), &saving_pool()});
  return output;
}

TEST(Saving, EveryInstructionSetSavesTheSameBytesAndLoadsThem) {
  const std::vector<ir::Tensor> inputs = random_inputs(ir::parse(kEveryLayout), {3});
  const auto first = cpu::make_backend(*kernel_sets().front());
  const auto from_first = program_of(kEveryLayout, *first);
  EXPECT_THAT(layouts_in(saved_from(*from_first)),
              ElementsAre("winograd4", "plain", "depthwise", "filters", "matrix"));
  for (const cpu::KernelSet* kernels : kernel_sets()) {
    SCOPED_TRACE(kernels->name);
    const auto backend = cpu::make_backend(*kernels);
    const auto own = program_of(kEveryLayout, *backend);
    EXPECT_TRUE(saved_from(*own) == saved_from(*from_first));
    const auto loaded = reloaded(*from_first, *backend);
    EXPECT_EQ(loaded->weight_bytes(), own->weight_bytes());
    EXPECT_TRUE(identical(results_of(loaded, inputs), results_of(own, inputs)));
  }
}

TEST(Saving, ALoadAndABindTouchNoWeight) {
  for (const auto& backend : {cpu::make_backend(), reference::make_backend()}) {
    const Saved saved = saved_from(*program_of(kEveryLayout, *backend));
    constexpr size_t kRoom = 1 << 20;
    void* unreadable = mmap(nullptr, kRoom, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ASSERT_NE(unreadable, MAP_FAILED);
    std::vector<std::span<const std::byte>> spans;
    const auto* next = static_cast<const std::byte*>(unreadable);
    for (const Memory& weight : saved.weights)
      spans.emplace_back(std::exchange(next, next + round_up(weight.size(), kAlignment)), weight.size());

    const backend::LoadedContext loaded = backend->load({saved.code, spans});
    ir::Bindings sizes;
    sizes.set({0}, 3);
    EXPECT_FALSE(loaded.context->part(0).bind(sizes, 2)->steps().empty());
    EXPECT_EQ(loaded.context->save().weights.at(0).bytes.data(), unreadable);
    munmap(unreadable, kRoom);
  }
}

TEST(Saving, PanelsOfAnotherWidthAreRepackedAfterAWarning) {
  const auto ours = cpu::make_backend();
  const auto narrow = cpu::make_backend(cpu::best_kernels(), {.saved_panel = 8});
  const Saved product = saved_from(*program_of(kProduct, *narrow));
  std::vector<float> panels(product.weights.at(0).size() / sizeof(float));
  std::memcpy(panels.data(), product.weights[0].data(), product.weights[0].size());
  EXPECT_EQ(panels, std::vector<float>({1, 2, 3, 4, 5, 6, 7, 8, 10, 11, 12, 13, 14, 15, 16, 17,
                                        9, 0, 0, 0, 0, 0, 0, 0, 18, 0,  0,  0,  0,  0,  0,  0}));
  EXPECT_THAT(error_of([&] { product.load(*ours); }),
              AllOf(StartsWith("suboptimal"), HasSubstr("stored as matrix in panels of 8")));

  const auto program = program_of(kEveryLayout, *narrow);
  const std::vector<ir::Tensor> inputs = random_inputs(ir::parse(kEveryLayout), {2});
  std::vector<std::string> warnings;
  EXPECT_TRUE(
      identical(results_of(reloaded(*program, *ours, &warnings), inputs), results_of(program, inputs)));
  EXPECT_EQ(warnings.size(), 1);
}

TEST(Saving, ALayoutThatIsNotStoredIsMadeFromOneThatIs) {
  std::vector<float> elements(18);
  std::iota(elements.begin(), elements.end(), 1.0F);
  const Saved saved = stored_as(kProduct, {"dense", 0, DType::f32, {18}}, std::as_bytes(std::span(elements)));
  const auto backend = cpu::make_backend();
  std::vector<std::string> warnings;
  const backend::LoadedContext loaded = saved.load(*backend, &warnings);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("read here as matrix")));
  ir::Bindings sizes;
  sizes.set({0}, 1);
  sizes.set({1}, 2);
  EXPECT_THAT(run_part(loaded.context->part(0), sizes, {100, 1}, 9),
              ElementsAre(110, 211, 312, 413, 514, 615, 716, 817, 918));
}

std::string one_conv(int64_t side, int64_t stride) {
  return cat("graph (%x: float32[1,", side, ',', side, ",32]) { %w = constant float32[32,32,3,3] random(1)\n",
             "%y = conv(%x, %w) strides=[", stride, ',', stride,
             "] dilations=[1,1] before=[1,1] after=[1,1] channels_last=true\n return %y }");
}

TEST(Saving, TheWayOfAConvolutionFollowsWhatIsStored) {
  const auto backend = cpu::make_backend();
  const auto load_with = [&](int64_t side, int64_t stride, const backend::Packing& packing) {
    const std::vector<std::byte> zeros(cpu::packed_bytes(packing));
    const Saved saved = stored_as(one_conv(side, stride), packing, zeros);
    std::vector<std::string> warnings;
    const std::string kernel =
        saved.load(*backend, &warnings).context->part(0).bind({}, 1)->steps().back().kernel;
    return cat(kernel, warnings.empty() ? "" : ", repacked");
  };
  EXPECT_THAT(layouts_in(saved_from(*program_of(one_conv(28, 1), *backend))), ElementsAre("winograd4"));
  EXPECT_EQ(load_with(28, 1, {"winograd2", 16, DType::f32, {32, 32, 3, 3}}), "winograd2");
  EXPECT_EQ(load_with(28, 1, {"filters", 16, DType::f32, {1, 32, 32, 9}}), "conv");
  EXPECT_EQ(load_with(28, 1, {"dense", 0, DType::f32, {9216}}), "conv, repacked");
  EXPECT_EQ(load_with(1, 1, {"winograd4", 16, DType::f32, {32, 32, 3, 3}}), "winograd4");
  EXPECT_THAT(error_of([&] {
                load_with(28, 2, {"winograd4", 16, DType::f32, {32, 32, 3, 3}});
              }),
              AllOf(StartsWith("other_version"), HasSubstr("it is stored as winograd4")));
}

TEST(Saving, AWeightIsStoredOnceAndListsItsReaders) {
  const ir::Tensor table = random_tensor(DType::f32, {1 << 10, 1 << 10}, 1);
  const auto part_that = [&](ir::Op op, const ir::Tensor& constant) {
    ir::Graph graph;
    std::vector<ir::Value*> operands = {graph.add_constant(constant)};
    if (op == ir::Op::gather) operands.push_back(graph.add_input({DType::i64, {2}}));
    graph.add_output(graph.add_node({.op = op, .inputs = operands})->output());
    return graph;
  };
  for (const auto& backend : {cpu::make_backend(), reference::make_backend()}) {
    std::vector<ir::Graph> parts;
    parts.push_back(part_that(ir::Op::gather, table));
    parts.push_back(part_that(ir::Op::neg, random_tensor(DType::f32, {16}, 2)));
    parts.push_back(part_that(ir::Op::neg, table.reshaped({1 << 20})));
    const auto context = backend->compile(std::move(parts), saving_pool(), backend::Precision::fp32);
    const Saved saved(context->save());
    EXPECT_THAT(saved.readers, ElementsAre(ElementsAre(0, 2), ElementsAre(1)));
    EXPECT_EQ(saved.load(*backend).context->weight_bytes(), (4 << 20) + 64);
  }
}

TEST(Saving, ALoadedPartSaysWhatItTakesForGranted) {
  const auto backend = cpu::make_backend();
  const Saved saved(backend->compile(graphs_of(kProduct), saving_pool(), backend::Precision::fp32)->save());
  const backend::PartInterface part = saved.load(*backend).parts.at(0);
  EXPECT_EQ(cat(join(part.inputs), " -> ", join(part.outputs)), "float32[s0,s1] -> float32[s0,9]");
  EXPECT_THAT(part.symbols, ElementsAre(ir::Symbol{0}, ir::Symbol{1}));
  ASSERT_EQ(part.requirements.size(), 1);
  const ir::Requirement& requirement = part.requirements[0];
  EXPECT_EQ(cat(requirement.left, ' ', requirement.relation, ' ', requirement.right), "s1 equal 2");
}

TEST(Saving, WhatNoBackEndWouldHaveCompiledIsDamage) {
  const auto backend = cpu::make_backend();
  for (const std::string_view node : {"gelu(%x)", "fence(%x)", "foreign(%x) shape=[2]"}) {
    const auto graphs = graphs_of(cat("graph (%x: float64[2]) { %y = ", node, "\n return %y }"));
    EXPECT_THAT(error_of([&] { Saved(backend::store_parts(graphs, {})).load(*backend); }),
                AllOf(StartsWith("damaged_binary"), HasSubstr(node.substr(0, node.find('(')))));
  }
}

TEST(Saving, AWeightMustFitItsLayoutAndItsConstant) {
  const auto backend = cpu::make_backend();
  const auto error_for = [&](const backend::Packing& packing, size_t bytes) {
    return error_of([&] { stored_as(kProduct, packing, std::vector<std::byte>(bytes)).load(*backend); });
  };
  const auto damage = [](const char* cause) { return AllOf(StartsWith("damaged_binary"), HasSubstr(cause)); };
  EXPECT_EQ(error_for({"matrix", 16, DType::f32, {2, 9}}, 128), "no error");
  EXPECT_THAT(error_for({"matrix", 16, DType::f32, {2, 9}}, 124), damage("has 124 bytes"));
  EXPECT_THAT(error_for({"matrix", 16, DType::f32, {2, 9}}, 64), damage("has 64 bytes"));
  EXPECT_THAT(error_for({"matrix", 0, DType::f32, {2, 9}}, 128), damage("panels of 0"));
  EXPECT_THAT(error_for({"matrix", 16, DType::f32, {18}}, 128), damage("cannot hold float32[18]"));
  EXPECT_THAT(error_for({"matrix", 16, DType::f32, {2, 8}}, 128), damage("but read as float32[2,9]"));
  EXPECT_THAT(error_for({"plain", 16, DType::i32, {18}}, 128), damage("stored as int32[18]"));
  EXPECT_THAT(error_for({"filters", 16, DType::f32, {int64_t{1} << 60, 1, 1, 1}}, 128), damage("overflows"));
  EXPECT_THAT(error_for({"tiles", 16, DType::f32, {2, 9}}, 128), StartsWith("other_version"));
}

TEST(Saving, OnlyLayoutsThatHalveTheElementsAreSmallerThanTheirConstant) {
  const auto bytes_for = [](const char* layout, DType dtype) {
    return cpu::packed_bytes({layout, 16, dtype, {64, 32}});
  };
  constexpr int64_t kCount = 64 * 32;
  for (const char* layout : {"plain", "matrix", "depthwise"})
    EXPECT_EQ(bytes_for(layout, DType::f32), 4 * kCount);
  for (const char* layout : {"halves", "bfloats", "rounded_bfloats"})
    EXPECT_EQ(bytes_for(layout, DType::f32), 2 * kCount);
  EXPECT_EQ(bytes_for("halves", DType::f16), 2 * kCount);
  EXPECT_EQ(bytes_for("bfloats", DType::bf16), 2 * kCount);
  for (const char* layout : {"single_bytes", "packed_nibbles"})
    EXPECT_EQ(bytes_for(layout, DType::u8), kCount);
  EXPECT_EQ(bytes_for("bytes", DType::i8), kCount + 32 * 4);
  EXPECT_EQ(bytes_for("nibbles", DType::i8), kCount / 2);
}

TEST(Saving, AnyDamageToTheCodeGivesAnErrorOrAValidContext) {
  for (const auto& backend : {cpu::make_backend(), reference::make_backend()}) {
    Saved saved = saved_from(*program_of(kEveryLayout, *backend));
    const std::vector<std::byte> whole = saved.code;
    std::vector<std::string> warnings;
    const auto outcome = [&] { return error_of([&] { saved.load(*backend, &warnings); }); };
    for (size_t at = 0; at < whole.size(); ++at) {
      saved.code.assign(whole.data(), whole.data() + at);
      ASSERT_THAT(outcome(), StartsWith("damaged_binary")) << "cut at " << at;
      saved.code = whole;
      saved.code[at] ^= std::byte{1} << (at % 8);
      ASSERT_THAT(outcome(), AnyOf(StartsWith("damaged_binary"), StartsWith("other_version"), "no error"));
    }
  }
}

TEST(Saving, WeightsMayHoldAnyBits) {
  constexpr std::string_view kText = R"(graph (%x: float32[64]) {
    %mask = constant bool[64] {1}
    %not = logical_not(%mask)
    %y = select(%not, %x, %x)
    %places = cast(%mask) to=int64
    %picked = gather(%y, %places)
    %indices = constant int32[16] {0}
    %z = gather(%picked, %indices)
    return %z
  })";
  const std::vector<float> input = [] {
    std::vector<float> numbers(64);
    std::iota(numbers.begin(), numbers.end(), 0.0F);
    return numbers;
  }();
  for (const auto& backend : {cpu::make_backend(), reference::make_backend()}) {
    const Saved saved = saved_from(*program_of(kText, *backend));
    const backend::LoadedContext loaded = saved.load(*backend);
    std::memset(saved.weights.at(0).data(), 0xa6, 64);
    EXPECT_EQ(run_part(loaded.context->part(0), {}, input, 16), std::vector<float>(16, 1));
    std::memset(saved.weights.at(1).data(), 0xa6, 64);
    EXPECT_THAT(error_of([&] { run_part(loaded.context->part(0), {}, input, 16); }),
                AllOf(StartsWith("invalid_input"), HasSubstr("out of range")));
  }
}

TEST(Saving, TheReferenceLoadsWhatItsAbilitiesTake) {
  constexpr std::string_view kQuantized = R"(graph (%q: int8[2,4]) {
    %scale = constant float32[] {0.5}
    %zero = constant int8[] {0}
    %x = dequantize(%q, %scale, %zero)
    %y = softmax(%x) axis=1 from Softmax "head"
    %r = quantize(%y, %scale, %zero)
    return %r
  })";
  const auto integers = reference::make_backend({.refused = {ir::Op::exp}, .quantized = true});
  const Saved saved = saved_from(*program_of(kQuantized, *integers));
  EXPECT_EQ(saved.load(*integers).parts.size(), 1);
  EXPECT_THAT(error_of([&] { saved.load(*reference::make_backend({.refused = {ir::Op::softmax}})); }),
              AllOf(StartsWith("other_device"), HasSubstr(R"(Softmax "head": it is set to refuse softmax)")));
}

TEST(Saving, TheReferenceGivesTheSameBitsAfterALoad) {
  const auto backend = reference::make_backend();
  for (uint64_t seed = 0; seed < random_graph_count(60); ++seed) {
    const ir::Graph graph = random_graph(seed);
    const auto program = compiler::compile(graph.clone(), *backend, saving_pool());
    const std::vector<ir::Tensor> inputs = random_graph_inputs(graph, seed);
    ASSERT_TRUE(identical(results_of(reloaded(*program, *backend), inputs), results_of(program, inputs)))
        << "seed " << seed;
  }
}

}  // namespace
}  // namespace sprat::testing
