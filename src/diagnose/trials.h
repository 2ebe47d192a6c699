// Experiments on pieces of a model: each is compiled as a model of its own, fed what its inputs should hold,
// and compared with what its outputs should. So a piece can only show an error of its own making.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "diagnose/dataflow.h"
#include "diagnose/decisions.h"
#include "diagnose/running.h"

namespace sprat::diagnose {

struct TensorDifference {
  std::string tensor;
  Difference difference;
};

struct TrialSetup {
  /// The inputs that the user has fixed the shapes of.
  std::map<std::string, ir::Ints> shapes;
  double tolerance = 0;
  bool narrow_floats = false;
};

class Trials {
 public:
  /// `flow` and `truth` outlive it.
  Trials(const Dataflow& flow, const Tensors& truth, TrialSetup setup);

  const Dataflow& flow() const { return flow_; }
  const Tensors& truth() const { return truth_; }
  double tolerance() const { return setup_.tolerance; }
  /// The working nodes, without those that draw random numbers.
  const Nodes& candidates() const { return candidates_; }

  const Decisions& decisions() const { return decisions_; }
  /// Whether trials feed the true value again at each decision, so that no leap travels on. They begin so.
  void set_resynchronizing(bool on) { resynchronizes_ = on; }

  /// As its own model, with what leaves it as outputs.
  onnx::Excerpt excerpt(const Nodes& nodes) const;
  /// Those outputs and its decisions, in the order of the nodes. Empty if it cannot be compiled.
  std::vector<TensorDifference> try_piece(const Nodes& nodes, const compiler::LoadOptions& options,
                                          std::vector<Kernel>* kernels = nullptr) const;
  /// The first of them that is beyond the tolerance.
  std::optional<TensorDifference> fault(const Nodes& nodes, const compiler::LoadOptions& options,
                                        std::vector<Kernel>* kernels = nullptr) const;
  /// Whether all the nodes together can be compiled so, and show no fault.
  bool is_sound(const compiler::LoadOptions& options) const;
  /// How far the reference's `tensor` moves when the piece's float32 inputs change in their last bits.
  double sensitivity(const Nodes& nodes, const std::string& tensor,
                     const compiler::LoadOptions& options) const;
  /// Compares `outputs` of the whole model, in which nodes read the true values of `fed`. Empty if it cannot
  /// be compiled so.
  std::map<std::string, Difference> watch(const std::set<std::string>& outputs,
                                          const std::set<std::string>& fed,
                                          const compiler::LoadOptions& options) const;

  /// Without regard to ties.
  Difference judge(const std::string& tensor, const ir::Tensor& actual) const;
  bool is_fault(const Difference& difference) const { return difference.error > setup_.tolerance; }
  /// A node gives it, from the inputs' elements, and its true value is known.
  bool is_watchable(const std::string& tensor) const;

 private:
  std::set<std::string> leaving(const Nodes& nodes) const;
  std::map<std::string, Difference> run(const Nodes& nodes, const std::set<std::string>& outputs,
                                        const std::set<std::string>& fed, compiler::LoadOptions options,
                                        std::vector<Kernel>* kernels) const;

  const Dataflow& flow_;
  const Tensors& truth_;
  TrialSetup setup_;
  Nodes candidates_;
  Decisions decisions_;
  bool resynchronizes_ = true;
};

}  // namespace sprat::diagnose
