#include "backends/vulkan/plan/shaders.h"

#include <iterator>
#include <string_view>

namespace sprat::vulkan {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kPackedShaders[] = {
#include <shaders.inc>
};
static_assert(std::size(kPackedShaders) == static_cast<size_t>(Shader::lstm) + 1);

}  // namespace

// cmake/pack_spirv.cmake gives the encoding.
std::vector<uint32_t> spirv_of(Shader shader) {
  const std::string_view packed = kPackedShaders[static_cast<size_t>(shader)];
  std::vector<uint32_t> words;
  size_t at = 0;
  const auto next = [&] { return uint32_t{static_cast<uint8_t>(packed[at++])}; };
  while (at < packed.size()) {
    const uint32_t first = next();
    uint32_t word = first;
    if (first == 0xff) {
      for (int i = 0; i < 4; ++i) word = word << 8 | next();
    } else if (first >= 0xc0) {
      word = (first & 0xf) << (first >= 0xd0 ? 16 : 8) | next();
    }
    words.push_back(word);
  }
  return words;
}

}  // namespace sprat::vulkan
