#include "base/edit_distance.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

namespace sprat {

size_t edit_distance(std::string_view a, std::string_view b, size_t limit) {
  if (a.size() > b.size() + limit || b.size() > a.size() + limit) return limit + 1;
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), size_t{0});
  for (size_t i = 1; i <= a.size(); ++i) {
    // Cells further from the diagonal than the limit are above it, whatever they hold.
    const size_t first = i > limit ? i - limit : 1;
    size_t diagonal = std::exchange(row[first - 1], i);
    size_t least = i;
    for (size_t j = first; j <= std::min(b.size(), i + limit); ++j) {
      const size_t edits = std::min({row[j] + 1, row[j - 1] + 1, diagonal + (a[i - 1] == b[j - 1] ? 0 : 1)});
      diagonal = std::exchange(row[j], edits);
      least = std::min(least, edits);
    }
    if (least > limit) return least;
  }
  return row.back();
}

}  // namespace sprat
