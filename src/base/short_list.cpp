#include "base/short_list.h"

namespace sprat {

ShortList::ShortList(const ShortList&) = default;
ShortList::ShortList(ShortList&&) noexcept = default;
ShortList& ShortList::operator=(const ShortList&) = default;
ShortList& ShortList::operator=(ShortList&&) noexcept = default;
ShortList::~ShortList() = default;

int64_t* ShortList::open_gap(size_t index, size_t count) {
  if (many_.empty() && count <= kFew - count_) {
    for (size_t i = count_; i > index; --i) few_[i - 1 + count] = few_[i - 1];
    count_ += count;
    return few_ + index;
  }
  if (many_.empty()) many_.assign(few_, few_ + count_);
  count_ = 0;
  many_.insert(many_.begin() + static_cast<ptrdiff_t>(index), count, 0);
  return many_.data() + index;
}

}  // namespace sprat
