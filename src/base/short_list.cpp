#include "base/short_list.h"

namespace sprat {

int64_t* ShortList::open_gap_on_heap(size_t index, size_t count) {
  if (many_.empty()) many_.assign(few_, few_ + count_);
  count_ = 0;
  many_.insert(many_.begin() + static_cast<ptrdiff_t>(index), count, 0);
  return many_.data() + index;
}

}  // namespace sprat
