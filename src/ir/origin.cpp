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

  /// The deleter of merges. Only the outermost call deletes, so that a long chain of them cannot overflow the
  /// stack; the others queue up through the entries themselves, since this must not allocate.
  static void destroy(Entry* entry) {
    thread_local Entry* queue = nullptr;
    thread_local bool deleting = false;
    entry->next_to_delete = std::exchange(queue, entry);
    if (std::exchange(deleting, true)) return;
    while (queue != nullptr) delete std::exchange(queue, queue->next_to_delete);
    deleting = false;
  }

  SourceNode source;
  const SourceNode* first;
  Ref left;
  Ref right;
  Entry* next_to_delete = nullptr;
};

Origin::Origin(SourceNode source) : entry_(std::make_shared<Entry>(std::move(source))) {}

Origin Origin::merged(const Origin& other) const {
  if (empty()) return other;
  if (other.empty() || other.entry_ == entry_) return *this;
  Origin both;
  both.entry_ = Entry::Ref(new Entry(entry_, other.entry_), Entry::destroy);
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
