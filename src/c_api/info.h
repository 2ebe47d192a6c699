// A summary, as the header's structs.
#pragma once

#include <sprat/sprat.h>

#include <memory>
#include <vector>

#include "format/summary.h"

namespace sprat::c_api {

sprat_section section_to_c(size_t index, const format::Section& section);

/// Owns all that its view points at.
class Info {
 public:
  explicit Info(format::Summary summary);
  Info(const Info&) = delete;
  Info& operator=(const Info&) = delete;

  const sprat_info* view() const { return &view_; }

 private:
  template <class T>
  const T* keep(std::vector<T> items);
  /// An array of pointers, to what `describe` makes of each item.
  template <class Item, class Describe>
  auto list(const std::vector<Item>& items, const Describe& describe);

  sprat_tensor_info describe_tensor(const runtime::TensorSpec& spec);
  sprat_method_info describe_method(const format::MethodSummary& method);

  format::Summary summary_;
  std::vector<std::shared_ptr<const void>> kept_;
  sprat_info view_{};
};

}  // namespace sprat::c_api
