#include "ir/origin.h"

#include <set>
#include <string_view>
#include <unordered_set>
#include <utility>

#include "base/text.h"

namespace sprat::ir {

/// One source, or the merge of two entries.
struct Origin::Entry {
  using Ref = std::shared_ptr<const Entry>;

  explicit Entry(SourceNode node) : source(std::move(node)), first(&source) {}
  Entry(Ref head, Ref tail) : first(head->first), left(std::move(head)), right(std::move(tail)) {}

  /// Only the outermost call frees children, so that a long chain of merges cannot overflow the stack.
  ~Entry() {
    if (left == nullptr) return;
    thread_local std::vector<Ref>* outer = nullptr;
    std::vector<Ref> pending;
    std::vector<Ref>& queue = outer != nullptr ? *outer : pending;
    queue.push_back(std::move(left));
    queue.push_back(std::move(right));
    if (outer != nullptr) return;
    outer = &pending;
    while (!pending.empty()) {
      const Ref next = std::move(pending.back());
      pending.pop_back();
    }
    outer = nullptr;
  }

  SourceNode source;
  const SourceNode* first;
  Ref left;
  Ref right;
};

Origin::Origin(SourceNode source) : entry_(std::make_shared<Entry>(std::move(source))) {}

Origin Origin::merged(const Origin& other) const {
  if (empty()) return other;
  if (other.empty() || other.entry_ == entry_) return *this;
  Origin both;
  both.entry_ = std::make_shared<Entry>(entry_, other.entry_);
  return both;
}

std::vector<SourceNode> Origin::sources() const {
  std::vector<SourceNode> sources;
  std::unordered_set<const Entry*> visited;
  std::set<std::pair<std::string_view, std::string_view>> listed;
  std::vector<const Entry*> pending;
  if (!empty()) pending.push_back(entry_.get());
  while (!pending.empty()) {
    const Entry* entry = pending.back();
    pending.pop_back();
    if (!visited.insert(entry).second) continue;
    if (entry->left != nullptr) {
      pending.push_back(entry->right.get());
      pending.push_back(entry->left.get());
    } else if (listed.emplace(entry->source.op_type, entry->source.name).second) {
      sources.push_back(entry->source);
    }
  }
  return sources;
}

std::string to_string(const Origin& origin) {
  if (origin.empty()) return "a node";
  const SourceNode& first = *origin.entry_->first;
  return first.name.empty() ? first.op_type : cat(first.op_type, ' ', in_quotes(first.name));
}

}  // namespace sprat::ir
