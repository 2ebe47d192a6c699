// ONNX file to graph.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/storage.h"
#include "ir/model.h"

namespace sprat::onnx {

struct Source {
  /// Large weights stay in here, uncopied.
  std::shared_ptr<const Storage> storage;
  /// Names the model in errors, and locates its external data. Empty for a model given as bytes.
  std::string path;
  /// External data that is mapped already, by location as the model spells it.
  std::map<std::string, std::shared_ptr<const Storage>> data_files;
};

/// Results of the main graph's nodes, by name.
struct Taps {
  /// These become further outputs.
  std::vector<std::string> exposed;
  /// These become further inputs, which nodes read in their place. An output still gets the computed value.
  std::vector<std::string> overridden;
};

/// What the user has fixed, or a first run has shown, about the inputs, by name.
struct KnownInputs {
  std::map<std::string, ir::Tensor> values;
  std::map<std::string, int64_t> ranks;
  /// Each must fit what the file declares. A negative size stays dynamic.
  std::map<std::string, ir::Ints> shapes;
  /// As `values`, but the model no longer has these inputs.
  std::map<std::string, ir::Tensor> constants;
  Taps taps;
  /// Patterns for the outputs to keep. Empty for all.
  std::vector<std::string> outputs;
  /// As a run has shown them.
  std::map<std::string, ir::Ints> run_shapes;
  /// Each name of an axis of these inputs stands for one size, in all inputs.
  std::function<bool(std::string_view input)> is_state;
};

/// An input or output as the file declares it. A size is negative if dynamic.
struct Declaration {
  ir::Port port;
  std::optional<DType> dtype;
  std::optional<ir::Ints> shape;
};

/// The model cannot be built yet: a rank, an axis list or another attribute depends on these inputs.
struct Undecided {
  std::vector<std::string> values_needed;
  std::vector<std::string> ranks_needed;
  std::vector<std::string> shapes_needed;
  std::vector<Declaration> inputs;
  std::vector<Declaration> outputs;
  std::map<std::string, int64_t> operator_counts;
  std::vector<std::string> node_names;

  /// One of those inputs, for an error to name.
  const std::string& first_needed() const {
    return (!values_needed.empty()  ? values_needed
            : !ranks_needed.empty() ? ranks_needed
                                    : shapes_needed)
        .at(0);
  }
};

struct Original;

/// An input whose value is known stays an input of the graph, unused. Given `original`, it imports for an
/// export: it fills that in, and the graph may hold `Op::foreign`.
std::variant<ir::Model, Undecided> import_model(const Source& source, const KnownInputs& known = {},
                                                Original* original = nullptr);

/// The paths of its external data, whether or not they lead anywhere.
std::vector<std::string> data_files_of(const Source& source);

/// The same source with its external data mapped, so that a later import reads these very files.
Source with_data_mapped(Source source);

/// Reads a TensorProto, as in the `.pb` files of ONNX's test data.
ir::Tensor read_tensor(const Source& source);

}  // namespace sprat::onnx
