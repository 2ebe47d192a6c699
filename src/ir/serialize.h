// The IR as bytes that every later release reads. docs/format-parts.md gives the encodings.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/bytes.h"
#include "ir/graph.h"

namespace sprat::ir {

struct Atom;

/// Ids lie below this, since Bindings and scopes are tables by id. Ten for each node of the largest graphs.
inline constexpr int32_t kMaxSavedSymbols = 1 << 20;

/// A stream that spells out each name, subexpression and source node where it first occurs, and refers back
/// to it afterwards. So a Reader must read all of it, in order. The same calls give the same bytes.
class Writer : public ByteWriter {
 public:
  /// Text that recurs, such as the name of an enum's value.
  void name(std::string_view name);
  void dtype(DType dtype) { name(to_string(dtype)); }
  void ints(std::span<const int64_t> values);

  /// Throws `unsupported` for an id that no Reader would take.
  void symbol(Symbol symbol);
  void dim(const Dim& dim);
  void shape(std::span<const Dim> shape);
  void type(const TensorType& type);
  void origin(const Origin& origin);
  void requirement(const Requirement& requirement);

  /// With its elements.
  void tensor(const Tensor& tensor);
  /// An operator with its attributes.
  void operation(Op op, const Attributes& attributes);

  /// A number that stands for a constant whose elements are stored elsewhere; nothing to write them here.
  using Refer = std::function<std::optional<uint64_t>(const Value& constant)>;
  /// One with no regions. Its values' names and its requirements are left out: a Reader infers again those
  /// that the nodes need.
  void graph(const Graph& graph, const Refer& refer);

 private:
  void define_atoms(const Dim& dim);
  void polynomial(const Dim& dim);
  void elements(const Tensor& tensor);

  std::map<std::string, size_t, std::less<>> names_;
  std::unordered_map<std::string, size_t> sources_;
  std::unordered_map<const Atom*, size_t> atoms_;
  /// Keeps the atoms alive, so that no address is used again.
  std::vector<Dim> written_;
};

struct Operation {
  Op op = Op::abs;
  Attributes attributes;
};

/// Whatever the bytes are, it gives valid objects or throws: other_version for a name that this release does
/// not know, and otherwise damaged_binary. The bytes outlive it, and only what name() gives points into them.
class Reader : public ByteReader {
 public:
  using ByteReader::ByteReader;

  std::string_view name();
  DType dtype();
  Ints ints();

  /// One id is always a size or never, until the next graph begins: that may be of another method.
  Symbol symbol();
  /// Whether its symbols will be bound is the caller's to check.
  Dim dim();
  /// Any list of Dims.
  Shape shape();
  /// One that passes check_limits.
  TensorType type();
  Origin origin();
  Requirement requirement();

  Tensor tensor();
  /// Only inference can tell whether the attributes make sense.
  Operation operation();

  /// The constant that Writer::Refer gave a number for. The shape is within limits.
  using Resolve = std::function<Tensor(uint64_t reference, DType dtype, Ints shape)>;
  /// The graph may hold any operator that is not the runtime's own.
  Graph graph(const Resolve& resolve);

 private:
  void define_atom();
  Dim polynomial(uint64_t head);
  Ints static_shape(DType dtype);
  Tensor elements(DType dtype, Ints shape);

  std::vector<std::string_view> names_;
  std::vector<Origin> sources_;
  std::vector<Dim> atoms_;
  std::unordered_map<int32_t, bool> symbol_is_size_;
};

/// Throws other_version: the binary has a `kind` of thing, such as "operator", whose `name` is new.
[[noreturn]] void fail_unknown(std::string_view kind, std::string_view name);

}  // namespace sprat::ir
