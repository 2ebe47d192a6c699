// The loops of object detection: choosing among boxes, and pooling the regions that they mark.
#include <algorithm>
#include <vector>

#include "base/arithmetic.h"
#include "host/functions/operands.h"
#include "host/functions/ranking.h"

namespace sprat::host {
namespace {

struct Box {
  float top, left, bottom, right;
  float area() const { return (bottom - top) * (right - left); }
};

bool overlap_too_much(const Box& a, const Box& b, float threshold) {
  const float height = std::min(a.bottom, b.bottom) - std::max(a.top, b.top);
  const float width = std::min(a.right, b.right) - std::max(a.left, b.left);
  const float shared = height * width;
  return std::min(height, width) > 0 && shared / (a.area() + b.area() - shared) > threshold;
}

// (boxes[batch, n, 4] with their least corner first, scores[batch, classes, n], most for each class, overlap
// threshold, score threshold). The last counts if the integer is 1. The result is a count, that many flat
// indices of scores, and zeros.
void suppress_boxes(const ir::CallAttrs& attrs, Operands operands, const Array& y) {
  expect_form(attrs, operands, y, {3, 3, 0, 0, 0, 1}, 1);
  const Sizes shape = operands[1].shape;
  const int64_t count = shape[2];
  const int64_t most = std::clamp<int64_t>(*checked_elements<int64_t>(operands[2], attrs), 0, count);
  expect_call(operands[0].shape[0] == shape[0] && operands[0].shape[1] == count && operands[0].shape[2] == 4,
              attrs);
  const int64_t lists = most == 0 ? 0 : shape[0] * shape[1];
  expect_call(y.shape[0] > lists * most, attrs);
  const auto* all_boxes = reinterpret_cast<const Box*>(checked_elements<float>(operands[0], attrs));
  const float* scores = checked_elements<float>(operands[1], attrs);
  const float overlap = *checked_elements<float>(operands[3], attrs);
  const float least_score = *checked_elements<float>(operands[4], attrs);
  const bool takes_all = attrs.integers[0] == 0;
  if (!(overlap >= 0 && overlap <= 1)) fail(ErrorCode::invalid_input, "iou_threshold must be from 0 to 1");
  int64_t* result = checked_elements<int64_t>(y, attrs);
  std::fill_n(result, y.shape[0], 0);

  std::vector<Ranked> candidates(lists == 0 ? 0 : count);
  std::vector<Box> kept(lists == 0 ? 0 : most);
  SignalMeter meter;
  for (int64_t list = 0; list < lists; ++list, scores += count) {
    const Box* boxes = all_boxes + list / shape[1] * count;
    int64_t found = 0;
    for (int64_t i = 0; i < count; ++i) {
      if (scores[i] > least_score || takes_all) candidates[found++] = {~key_of(scores[i]), i};
    }
    meter.add(count);
    // Few are usually needed, so they are sorted in growing batches.
    for (int64_t next = 0, sorted = 0, chosen = 0; next < found && chosen < most; ++next) {
      if (next == sorted) {
        sorted = std::min(found, 2 * (next + most));
        bring_least_forward(std::span(candidates).first(found).subspan(next), sorted - next, true);
      }
      const Box& box = boxes[candidates[next].index];
      int64_t other = 0;
      while (other < chosen && !overlap_too_much(box, kept[other], overlap)) ++other;
      meter.add(other);
      if (other < chosen) continue;
      kept[chosen++] = box;
      result[++result[0]] = list * count + candidates[next].index;
    }
  }
}

// A pixel along one axis, and its share in a bin.
struct Tap {
  int64_t place;
  double weight;
};

// The numbers are those that a call holds.
enum class RegionMode : uint8_t { mean_of_samples, greatest_share, greatest_pixel };

// A bin has this many samples along an axis, or else they lie at least half a pixel apart.
constexpr int64_t kMostCloseSamples = 1024;

// `samples` is (first place, step, count). It gives the number of taps.
[[gnu::noinline]] int64_t list_taps(const double* samples, int64_t size, RegionMode mode, Tap* taps) {
  const double step = samples[1];
  double begin = 0;
  double end = samples[2];
  // Those outside the picture are zeros, and a wild box has any number of them.
  if (step >= 0.5) {
    begin = std::max(std::floor((-1 - samples[0]) / step), begin);
    end = std::min(std::floor((static_cast<double>(size) - samples[0]) / step) + 2, end);
  }
  const int64_t most = size > 0 ? 2 * size + kMostCloseSamples : 0;
  const auto last = static_cast<double>(size - 1);
  int64_t count = 0;
  const auto add = [&](double place, double weight) {
    const Tap tap{static_cast<int64_t>(place),
                  mode == RegionMode::mean_of_samples ? weight / samples[2] : weight};
    // Neighbouring samples share pixels, and a mean needs each only once.
    for (int64_t i = std::max<int64_t>(count - 2, 0); mode == RegionMode::mean_of_samples && i < count; ++i) {
      if (taps[i].place != tap.place) continue;
      taps[i].weight += tap.weight;
      return;
    }
    taps[count++] = tap;
  };
  for (int64_t i = 0; i < most && static_cast<double>(i) < end - begin; ++i) {
    const double place = samples[0] + (begin + static_cast<double>(i)) * step;
    if (mode == RegionMode::greatest_pixel) {
      if (place >= 0 && place <= last) add(place, 1);
    } else if (place >= -1 && place <= last + 1) {
      const double inside = std::clamp(place, 0.0, last);
      const double below = std::floor(inside);
      add(below, 1 - (inside - below));
      add(std::min(below + 1, last), inside - below);
    }
  }
  if (mode == RegionMode::greatest_share && count > 0 && static_cast<double>(count) < 2 * samples[2])
    add(0, 0);
  return count;
}

template <class Float>
[[gnu::noinline]] void take_in(const std::byte* pixel, double share, bool is_first, bool is_mean,
                               int64_t channels, std::byte* bin) {
  const auto* __restrict x = reinterpret_cast<const Float*>(pixel);
  auto* __restrict y = reinterpret_cast<Float*>(bin);
  const auto weight = static_cast<Float>(share);
  if (is_mean || is_first) {
    for (int64_t i = 0; i < channels; ++i) y[i] += weight * x[i];
  } else {
    for (int64_t i = 0; i < channels; ++i) y[i] = std::max(y[i], weight * x[i]);
  }
}

// (x[batch, height, width, channels], each region's picture, samples[regions, rows, 3], samples[regions,
// columns, 3]) gives [regions, rows, columns, channels]. The integer is a RegionMode. An empty bin is 0.
void pool_regions(const ir::CallAttrs& attrs, Operands operands, const Array& y) {
  expect_form(attrs, operands, y, {4, 1, 3, 3, 4}, 1);
  const ConstArray& x = operands[0];
  const int64_t channels = y.shape[3];
  expect_call(x.dtype == y.dtype && (x.dtype == DType::f32 || x.dtype == DType::f64) &&
                  x.shape[3] == channels && operands[1].shape[0] == y.shape[0] &&
                  product(operands[2].shape) == y.shape[0] * y.shape[1] * 3 &&
                  product(operands[3].shape) == y.shape[0] * y.shape[2] * 3 && attrs.integers[0] >= 0 &&
                  attrs.integers[0] <= static_cast<int64_t>(RegionMode::greatest_pixel),
              attrs);
  const int64_t* pictures = checked_elements<int64_t>(operands[1], attrs);
  const double* row_samples = checked_elements<double>(operands[2], attrs);
  const double* column_samples = checked_elements<double>(operands[3], attrs);
  const auto mode = static_cast<RegionMode>(attrs.integers[0]);
  const auto take = x.dtype == DType::f32 ? take_in<float> : take_in<double>;
  const int64_t pixel_bytes = channels * size_of(x.dtype);

  const int64_t longest = product(x.shape) == 0 ? 0 : std::max(x.shape[1], x.shape[2]);
  const int64_t most_taps = 2 * (2 * longest + kMostCloseSamples) + 1;
  std::vector<Tap> taps(2 * most_taps);
  Tap* rows = taps.data();
  Tap* columns = rows + most_taps;
  SignalMeter meter;
  std::byte* bin = y.data;
  for (int64_t strip = 0; strip < y.shape[0] * y.shape[1]; ++strip) {
    const int64_t region = strip / y.shape[1];
    expect_call(pictures[region] >= 0 && pictures[region] < x.shape[0], attrs);
    const int64_t row_count = list_taps(row_samples + 3 * strip, std::min(x.shape[1], longest), mode, rows);
    for (int64_t column = 0; column < y.shape[2]; ++column, bin += pixel_bytes) {
      const double* samples = column_samples + 3 * (region * y.shape[2] + column);
      const int64_t column_count = list_taps(samples, std::min(x.shape[2], longest), mode, columns);
      std::fill_n(bin, pixel_bytes, std::byte{});
      for (int64_t i = 0; i < row_count; ++i) {
        const std::byte* line =
            x.data + (pictures[region] * x.shape[1] + rows[i].place) * x.shape[2] * pixel_bytes;
        for (int64_t j = 0; j < column_count; ++j) {
          take(line + columns[j].place * pixel_bytes, rows[i].weight * columns[j].weight, i + j == 0,
               mode == RegionMode::mean_of_samples, channels, bin);
        }
        meter.add(column_count * channels);
      }
      meter.add(channels);
    }
  }
}

constexpr Function kBoxFunctions[] = {{"pool_regions", pool_regions}, {"suppress_boxes", suppress_boxes}};

}  // namespace

std::span<const Function> box_functions() { return kBoxFunctions; }

}  // namespace sprat::host
