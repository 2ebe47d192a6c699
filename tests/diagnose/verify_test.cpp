#include <gmock/gmock.h>

#include "diagnose/planted.h"

namespace sprat::diagnose {
namespace {

using namespace testing;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

Verdict verified(const std::string& file, const compiler::LoadOptions& options,
                 const Tensors& inputs = tower_inputs()) {
  return verify({.source = source_of(file)}, options, inputs, {.wants_model = true});
}

std::vector<std::string> names_in(const Fault& fault) {
  std::vector<std::string> names;
  names.reserve(fault.nodes.size());
  for (const ir::SourceNode& node : fault.nodes) names.push_back(node.name);
  return names;
}

Fault fault_of(const Verdict& verdict) { return verdict.fault.value_or(Fault()); }

std::string negated_magnitude() {
  return node("m", "Abs", {"p3"}, named("layer3/abs")) + node("a3", "Neg", {"m"}, named("layer3/neg"));
}

std::string tangent() { return node("a3", "Tanh", {"p3"}, named("layer3/tanh")); }

TEST(Verify, FindsNothingWhereNothingIsWrong) {
  for (const std::string& fourth : {negated_magnitude(), tangent()}) {
    const Verdict verdict = verified(tower(fourth), {});
    EXPECT_EQ(verdict.cause, Cause::none);
    ASSERT_EQ(verdict.outputs.size(), 1);
    EXPECT_LT(verdict.outputs[0].difference.error, 1e-5);
    EXPECT_FALSE(verdict.fault || verdict.first_non_finite);
    EXPECT_THAT(verdict.layers, IsEmpty());
  }
}

TEST(Verify, NamesAWrongPassAndTheNodesThatItBreaks) {
  // One that comes several times, one that comes once, and one for the CPU's parts alone.
  for (const char* pass : {"simplify_algebra", "fuse_softmax", "use_integers"}) {
    SCOPED_TRACE(pass);
    const compiler::LoadOptions options = {.pass_runner = with_wrong_pass(pass)};
    const Verdict verdict = verified(tower(negated_magnitude()), options);
    const Fault fault = fault_of(verdict);
    EXPECT_EQ(verdict.cause, Cause::pass);
    EXPECT_EQ(fault.pass, pass);
    EXPECT_EQ(fault.node.name, "layer3/neg");
    EXPECT_THAT(names_in(fault), ElementsAre("layer3/abs", "layer3/neg"));
    EXPECT_EQ(fault.shown.difference.actual, -fault.shown.difference.expected);

    EXPECT_EQ(fault_of(verified(fault.model, options, fault.inputs)).pass, pass);
    EXPECT_EQ(verified(fault.model, {}, fault.inputs).cause, Cause::none);
  }
}

TEST(Verify, NamesAWrongKernelAndItsBackEnd) {
  const compiler::LoadOptions options = on_wrong_npu(ir::Op::tanh, ir::Op::erf);
  const Verdict verdict = verified(tower(tangent()), options);
  const Fault fault = fault_of(verdict);
  EXPECT_EQ(verdict.cause, Cause::kernel);
  EXPECT_EQ(fault.backend, "npu");
  EXPECT_EQ(fault.node, (ir::SourceNode{"Tanh", "layer3/tanh"}));
  EXPECT_THAT(names_in(fault), ElementsAre("layer3/tanh"));
  const double x = fault.inputs.at("p3").number_at(fault.shown.difference.position);
  EXPECT_NEAR(fault.shown.difference.actual, std::erf(x), 1e-6);
  EXPECT_NEAR(fault.shown.difference.expected, std::tanh(x), 1e-6);

  EXPECT_EQ(fault_of(verified(fault.model, options, fault.inputs)).node, fault.node);
  EXPECT_EQ(verified(fault.model, {}, fault.inputs).cause, Cause::none);
}

TEST(Verify, TellsOwnErrorFromInheritedError) {
  const Verdict verdict = verified(tower(tangent()), on_wrong_npu(ir::Op::tanh, ir::Op::erf));
  ASSERT_EQ(verdict.layers.size(), 18);
  bool is_downstream = false;
  for (const LayerError& layer : verdict.layers) {
    const bool is_planted = layer.node.name == "layer3/tanh";
    is_downstream |= is_planted;
    EXPECT_EQ(layer.own > verdict.tolerance, is_planted) << layer.node.name;
    EXPECT_EQ(layer.total > verdict.tolerance, is_downstream) << layer.node.name;
  }
}

TEST(Verify, NamesTheFirstOfSeveralFaultsAndTheFirstNan) {
  const std::string fourth =
      node("t", "Tanh", {"p3"}, named("first")) + node("a3", "Tanh", {"t"}, named("second"));
  const Verdict verdict = verified(tower(fourth), on_wrong_npu(ir::Op::tanh, ir::Op::sqrt));
  EXPECT_THAT(names_in(fault_of(verdict)), ElementsAre("first"));
  const NonFinite found = verdict.first_non_finite.value_or(NonFinite());
  EXPECT_EQ(found.node.name, "first");
  EXPECT_TRUE(found.is_nan);
  EXPECT_FALSE(found.is_expected);
}

TEST(Verify, KeepsTheUsersRulesForThePiecesThatTheyName) {
  compiler::LoadOptions options = on_wrong_npu(ir::Op::tanh, ir::Op::erf);
  const std::string fourth =
      node("t", "Tanh", {"p3"}, named("first")) + node("a3", "Tanh", {"t"}, named("second"));
  options.placement.pins = {{{"fir*"}, "cpu"}, {{"layer0/relu"}, "cpu"}};
  EXPECT_THAT(names_in(fault_of(verified(tower(fourth), options))), ElementsAre("second"));
}

TEST(Verify, BlamesTheNodeWhoseBranchIsWrong) {
  const std::string then = node("t", "Tanh", {"p3"}) + output("t");
  const std::string otherwise = node("e", "Relu", {"p3"}) + output("e");
  const std::string fourth =
      node("top", "ReduceMax", {"p3"}, attribute("keepdims", 0)) + initializer<float>("zero", {}, {0}) +
      node("c", "Greater", {"top", "zero"}) +
      node("a3", "If", {"c"},
           named("branch") + subgraph("then_branch", then) + subgraph("else_branch", otherwise));
  const compiler::LoadOptions options = on_wrong_npu(ir::Op::tanh, ir::Op::erf);
  const Fault fault = fault_of(verified(tower(fourth), options));
  EXPECT_THAT(names_in(fault), ElementsAre("branch"));
  EXPECT_EQ(verified(fault.model, options, fault.inputs).cause, Cause::kernel);
}

TEST(Verify, KeepsSizesConstantInAPiece) {
  const std::string fourth =
      node("size", "Shape", {"h0"}) + node("same", "Reshape", {"p3", "size"}, named("reshape")) +
      node("m", "Abs", {"same"}, named("abs")) + node("a3", "Neg", {"m"}, named("neg"));
  const Fault fault = fault_of(verified(tower(fourth), {.pass_runner = with_wrong_pass("fuse_softmax")}));
  EXPECT_THAT(names_in(fault), ElementsAre("abs", "neg"));

  const Dataflow flow(source_of(tower(fourth)));
  const Tensors known = {{"p3", tower_inputs().at("h0")},
                         {"same", tower_inputs().at("h0")},
                         {"size", ir::Tensor::of<int64_t>({2}, {3, kWidth})}};
  const onnx::Excerpt piece = flow.cut({flow.writer_of("same").value_or(0)}, {"same"}, {}, known);
  EXPECT_THAT(piece.constants, ElementsAre(::testing::Key("size")));
  EXPECT_THAT(piece.inputs, ElementsAre(::testing::Key("p3")));
}

TEST(Verify, FindsAWrongKernelBetweenQuantises) {
  const auto rounded = [](const std::string& from, const std::string& to) {
    return node(from + "q", "QuantizeLinear", {from, "step"}) +
           node(to, "DequantizeLinear", {from + "q", "step"});
  };
  const std::string fourth = initializer<float>("step", {}, {0.01F}) + rounded("p3", "x") +
                             node("t", "Tanh", {"x"}, named("tanh")) + rounded("t", "a3");
  EXPECT_EQ(verified(tower(fourth), {}).cause, Cause::none);
  const Verdict verdict = verified(tower(fourth), on_wrong_npu(ir::Op::tanh, ir::Op::erf));
  EXPECT_EQ(verdict.cause, Cause::kernel);
  EXPECT_EQ(fault_of(verdict).node.name, "tanh");
}

TEST(Verify, BlamesNoKernelWhereTheModelMagnifiesRounding) {
  const std::string fourth = initializer<float>("fast", {}, {1e5F}) + node("t", "Tanh", {"p3"}) +
                             node("phase", "Mul", {"t", "fast"}) +
                             node("a3", "Sin", {"phase"}, named("sine"));
  const Verdict verdict = verified(tower(fourth), {});
  EXPECT_EQ(verdict.cause, Cause::sensitivity);
  EXPECT_EQ(fault_of(verdict).node.name, "sine");
}

TEST(Verify, TakesAWrongDecisionForNoTie) {
  const std::string fourth = node("a3", "Floor", {"p3"}, named("floor"));
  const Verdict verdict = verified(tower(fourth), on_wrong_npu(ir::Op::floor, ir::Op::round));
  EXPECT_EQ(verdict.cause, Cause::kernel);
  EXPECT_THAT(names_in(fault_of(verdict)), ElementsAre("floor"));
}

TEST(Verify, TellsAWrongKernelOfAnNpuFromItsRounding) {
  const compiler::LoadOptions options = on_wrong_npu(ir::Op::tanh, ir::Op::cos, true);
  const Verdict verdict = verified(tower(tangent()), options);
  EXPECT_EQ(verdict.cause, Cause::kernel);
  EXPECT_THAT(verdict.remedy.value_or(Remedy()).nodes, ElementsAre("layer3/tanh"));
}

TEST(Verify, TakesANearTieForNoFault) {
  // For a small x, sin x is above tanh x by x^3/6, which is far within the tolerance; but it settles a tie.
  const std::string file =
      model(input("x", kFloat, {"1"}) + input("rival", kFloat, {"1"}) + node("t", "Tanh", {"x"}) +
            node("wins", "Greater", {"t", "rival"}, named("contest")) + output("wins"));
  const Tensors inputs = {{"x", ir::Tensor::of<float>({1}, {0.01F})},
                          {"rival", ir::Tensor::of<float>({1}, {0.00999975F})}};
  const Verdict verdict = verified(file, on_wrong_npu(ir::Op::tanh, ir::Op::sin), inputs);
  EXPECT_EQ(verdict.cause, Cause::rounding);
  EXPECT_EQ(verdict.tipped, (ir::SourceNode{"Greater", "contest"}));
  const Tensors clear = {{"x", ir::Tensor::of<float>({1}, {0.5F})},
                         {"rival", ir::Tensor::of<float>({1}, {0.47F})}};
  EXPECT_EQ(verified(file, on_wrong_npu(ir::Op::tanh, ir::Op::sin), clear).cause, Cause::kernel);
}

}  // namespace
}  // namespace sprat::diagnose
