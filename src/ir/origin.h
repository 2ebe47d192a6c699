// Which nodes of the user's model a node stands for, so that errors and profiles speak their names.
#pragma once

#include <memory>
#include <string>
#include <vector>

namespace sprat::ir {

struct SourceNode {
  std::string op_type;
  std::string name;
  bool operator==(const SourceNode&) const = default;
};

/// Cheap to copy and to merge.
class Origin {
 public:
  Origin() = default;
  explicit Origin(SourceNode source);

  /// These sources, then those of `other`.
  Origin merged(const Origin& other) const;

  bool empty() const { return entry_ == nullptr; }
  /// In order, each once.
  std::vector<SourceNode> sources() const;

 private:
  struct Entry;
  friend std::string to_string(const Origin& origin);
  std::shared_ptr<const Entry> entry_;
};

/// The first source, as errors name it: `Conv "stem/conv1"`.
std::string to_string(const Origin& origin);

}  // namespace sprat::ir
