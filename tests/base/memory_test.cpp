// Owned memory, mapped files, and the arithmetic on their sizes.
#include "base/memory.h"

#include <gmock/gmock.h>
#include <sys/stat.h>

#include <algorithm>
#include <vector>

#include "base/arithmetic.h"
#include "base/storage.h"
#include "harness/errors.h"
#include "harness/temporary_folder.h"

namespace sprat {
namespace {

using testing::error_of;
using ::testing::StartsWith;
using testing::TemporaryFolder;

std::string_view text_in(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

TEST(Memory, IsAlignedAndWritableAtEverySize) {
  for (const int64_t bytes : {0, 1, 4097, (256 << 10) - 1, 256 << 10, (2 << 20) + 1}) {
    const int64_t before = Memory::allocation_count();
    const Memory memory(bytes);
    EXPECT_EQ(Memory::allocation_count(), before + 1);
    EXPECT_EQ(memory.size(), bytes);
    ASSERT_NE(memory.data(), nullptr);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(memory.data()) % 64, 0);
    std::fill_n(memory.data(), bytes, std::byte{7});
    EXPECT_EQ(std::count(memory.data(), memory.data() + bytes, std::byte{7}), bytes);
  }
}

TEST(Memory, MovesWithoutCopying) {
  Memory large(1 << 20);
  const std::byte* address = large.data();
  Memory small(8);
  small = std::move(large);
  const auto storage = own(std::move(small));
  EXPECT_EQ(storage->bytes().data(), address);
  EXPECT_EQ(storage->bytes().size(), 1 << 20);
}

TEST(Memory, RefusesMoreThanTheMachineHas) {
  EXPECT_THAT(error_of([] { Memory(int64_t{1} << 50).size(); }),
              StartsWith("out_of_memory: cannot allocate 1073741824 MiB: this machine has "));
}

TEST(Sizes, OverflowIsAnError) {
  constexpr std::string_view kOverflow = "invalid_model: a size overflows 64 bits";
  EXPECT_EQ(product(std::vector<int64_t>{1 << 30, 1 << 30, 4}), int64_t{1} << 62);
  EXPECT_EQ(error_of([] { product(std::vector<int64_t>{1 << 30, 1 << 30, 8}); }), kOverflow);
  EXPECT_EQ(error_of([] { checked_add(INT64_MAX, 1); }), kOverflow);
}

TEST(MappedFile, StaysReadableAfterEviction) {
  const TemporaryFolder folder;
  std::string contents;
  for (int i = 0; i < 5000; ++i) contents += std::to_string(i);
  const auto file = map_file(folder.write("data", contents));
  EXPECT_EQ(text_in(file->bytes()), contents);
  file->evict(file->bytes().subspan(5001, 9000));
  EXPECT_EQ(text_in(file->bytes()), contents);
}

TEST(MappedFile, MayBeEmpty) {
  const TemporaryFolder folder;
  EXPECT_TRUE(map_file(folder.write("empty", ""))->bytes().empty());
}

TEST(MappedFile, SaysWhyAPathCannotBeRead) {
  const TemporaryFolder folder;
  const std::string& root = folder.path();
  ASSERT_EQ(mkfifo((root + "/pipe").c_str(), 0600), 0);
  EXPECT_EQ(error_of([&] { map_file(root + "/absent"); }),
            cat("io: ", root, "/absent: cannot read it: No such file or directory"));
  EXPECT_EQ(error_of([&] { map_file(root); }),
            cat("io: ", root, ": it is a folder; name the file inside it"));
  EXPECT_EQ(error_of([&] { map_file(root + "/pipe"); }),
            cat("io: ", root, "/pipe: it is not a regular file; save it as one first"));
  EXPECT_EQ(error_of([] { map_file(std::string("a\0b", 3)); }), R"(io: "a\x00b": a path cannot hold a NUL)");
}

}  // namespace
}  // namespace sprat
