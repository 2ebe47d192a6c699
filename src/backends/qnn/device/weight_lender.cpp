#include "backends/qnn/device/weight_lender.h"

#include <dlfcn.h>

#include <cstring>
#include <limits>

namespace sprat::qnn {
namespace {

// Of the FastRPC driver's allocator: the system's heap, and cached memory.
constexpr int kSystemHeap = 25;
constexpr uint32_t kCachedMemory = 1;
constexpr uint64_t kDmaPage = 4096;

}  // namespace

WeightLender::WeightLender(const Library& library, std::span<const std::byte> binary)
    : binary_(binary), callbacks_{.provide = provide, .release = release, .user = this} {
  void* driver = library.open_beside("libcdsprpc.so");
  if (!driver) return;
  allocate_ = reinterpret_cast<decltype(allocate_)>(dlsym(driver, "rpcmem_alloc"));
  descriptor_of_ = reinterpret_cast<decltype(descriptor_of_)>(dlsym(driver, "rpcmem_to_fd"));
  free_ = reinterpret_cast<decltype(free_)>(dlsym(driver, "rpcmem_free"));
}

abi::Status WeightLender::provide(abi::WeightRequest request, abi::WeightReply* reply, void* user) {
  const auto& lender = *static_cast<const WeightLender*>(user);
  const std::span binary = lender.binary_;
  if (request.offset > binary.size() || request.bytes > binary.size() - request.offset) {
    return abi::kBinaryUnreadable;
  }
  const std::byte* from = binary.data() + request.offset;
  if (!request.for_npu) {
    *reply = {{-1, const_cast<std::byte*>(from)}, 0, request.bytes};
    return 0;
  }
  if (!lender.allocate_ || !lender.descriptor_of_ || !lender.free_) return abi::kNotSupported;
  const uint64_t bytes = (request.bytes + kDmaPage - 1) / kDmaPage * kDmaPage;
  if (bytes > std::numeric_limits<int>::max()) return abi::kNotSupported;
  void* data = lender.allocate_(kSystemHeap, kCachedMemory, static_cast<int>(bytes));
  if (!data) return abi::kNoMemory;
  const int descriptor = lender.descriptor_of_(data);
  if (descriptor < 0) {
    lender.free_(data);
    return abi::kSystemFault;
  }
  std::memcpy(data, from, request.bytes);
  *reply = {{descriptor, data}, 0, bytes};
  return 0;
}

abi::Status WeightLender::release(abi::WeightReturn given, void* user) {
  if (given.buffer.descriptor >= 0) static_cast<const WeightLender*>(user)->free_(given.buffer.data);
  return 0;
}

}  // namespace sprat::qnn
