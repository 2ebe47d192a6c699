// A list of integers that allocates only when it is long.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <vector>

namespace sprat {

/// As a std::vector, but moving one moves its elements, so no pointer to them survives that. Preparing a run
/// for new sizes makes tens of thousands of shapes, and with vectors would spend most of its time on the
/// heap.
class ShortList {
 public:
  using value_type = int64_t;

  ShortList() = default;
  // Not inline, since they are called from thousands of places and the runtime must stay small.
  ShortList(const ShortList&);
  ShortList(ShortList&&) noexcept;
  ShortList& operator=(const ShortList&);
  ShortList& operator=(ShortList&&) noexcept;
  ~ShortList();

  explicit ShortList(size_t count, int64_t value = 0) { std::fill_n(open_gap(0, count), count, value); }
  template <std::forward_iterator Iterator>
  ShortList(Iterator first, Iterator last) {
    std::copy(first, last, open_gap(0, std::distance(first, last)));
  }
  ShortList(std::initializer_list<int64_t> values) : ShortList(values.begin(), values.end()) {}
  // NOLINTBEGIN(google-explicit-constructor): it stands in for a vector.
  ShortList(const std::vector<int64_t>& values) : ShortList(values.begin(), values.end()) {}
  operator std::vector<int64_t>() const { return {begin(), end()}; }
  // NOLINTEND(google-explicit-constructor)

  size_t size() const { return many_.empty() ? count_ : many_.size(); }
  bool empty() const { return size() == 0; }
  int64_t* data() { return many_.empty() ? few_ : many_.data(); }
  const int64_t* data() const { return many_.empty() ? few_ : many_.data(); }
  int64_t* begin() { return data(); }
  const int64_t* begin() const { return data(); }
  int64_t* end() { return data() + size(); }
  const int64_t* end() const { return data() + size(); }
  int64_t& operator[](size_t index) { return data()[index]; }
  const int64_t& operator[](size_t index) const { return data()[index]; }
  const int64_t& front() const { return *data(); }
  int64_t& back() { return end()[-1]; }
  const int64_t& back() const { return end()[-1]; }

  void insert(const int64_t* place, size_t count, int64_t value) {
    std::fill_n(open_gap(place - data(), count), count, value);
  }
  void insert(const int64_t* place, int64_t value) { insert(place, 1, value); }
  /// The elements are another list's.
  void insert(const int64_t* place, const int64_t* first, const int64_t* last) {
    std::copy(first, last, open_gap(place - data(), last - first));
  }
  void insert(const int64_t* place, std::initializer_list<int64_t> values) {
    insert(place, values.begin(), values.end());
  }
  int64_t* erase(int64_t* first, int64_t* last) {
    const ptrdiff_t index = first - begin();
    resize(std::copy(last, end(), first) - begin());
    return begin() + index;
  }
  void erase(int64_t* place) { erase(place, place + 1); }
  void push_back(int64_t value) { insert(end(), value); }
  void pop_back() { many_.empty() ? void(--count_) : many_.pop_back(); }
  void resize(size_t count) {
    while (size() > count) pop_back();
    insert(end(), count - size(), 0);
  }

  friend bool operator==(const ShortList& a, const ShortList& b) { return std::ranges::equal(a, b); }

 private:
  static constexpr size_t kFew = 6;

  int64_t* open_gap(size_t index, size_t count);

  int64_t few_[kFew] = {};
  // Of `few_`, and so 0 while `many_` has the elements.
  size_t count_ = 0;
  std::vector<int64_t> many_;
};

}  // namespace sprat
