#include "compiler/disk_cache.h"

#include <cstring>
#include <fstream>

#include "compiler/weight_store.h"
#include "support/models.h"
#include "support/temporary_cache.h"

namespace ulna::testing {
namespace {

namespace fs = std::filesystem;
using compiler::CacheKey;

class DiskCache : public ::testing::Test, protected TemporaryCache {
 protected:
  /// Has a new store copy the weights, and says whether it had to pack them.
  bool packs(std::string_view layout = "copy") const {
    bool packed = false;
    const std::span bytes = weights.bytes();
    const compiler::PackedWeights copy =
        compiler::WeightStore().get_cached({&weights, 1}, layout, bytes.size(), [&](std::byte* target) {
          packed = true;
          std::ranges::copy(bytes, target);
        });
    EXPECT_EQ(std::memcmp(copy.get(), bytes.data(), bytes.size()), 0);
    return packed;
  }
  fs::path first_file() const { return fs::directory_iterator(folder)->path(); }

  Tensor weights = RandomModel(1).tensor({DType::i8, {300'000}, {1, 0}});
};

TEST_F(DiskCache, EntriesAreKeyedByContentTypeAndLayout) {
  EXPECT_TRUE(packs());
  EXPECT_FALSE(packs());
  EXPECT_TRUE(packs("another"));
  weights.mutable_bytes()[123'456] ^= std::byte{1};
  EXPECT_TRUE(packs());
  weights = weights.view_as({DType::i8, weights.shape(), {2, 0}});
  EXPECT_TRUE(packs());
  EXPECT_FALSE(packs());
}

TEST_F(DiskCache, ADamagedEntryIsMadeAgain) {
  packs();
  std::fstream(first_file()).seekp(1000) << "damage";
  EXPECT_TRUE(packs());
  for (const std::uintmax_t size : {0, 3, 200'000}) {
    fs::resize_file(first_file(), size);
    EXPECT_TRUE(packs());
  }
  EXPECT_FALSE(packs());
}

TEST_F(DiskCache, ACacheThatIsOffUnwritableOrPublicIsPassedOver) {
  std::ofstream(folder / "file") << "not a folder";
  fs::permissions(folder, fs::perms::all);
  for (const fs::path& name : {fs::path("off"), folder / "file/below", folder}) {
    setenv("ULNA_CACHE", name.c_str(), 1);
    EXPECT_TRUE(packs());
    EXPECT_TRUE(packs());
  }
}

TEST_F(DiskCache, OldEntriesGoAndOtherFilesStay) {
  std::ofstream(folder / "notes.txt") << std::string(20'000, 'x');
  compiler::DiskCache cache(folder, 10'000);
  const auto key = [](int number) { return CacheKey().add(std::to_string(number)); };
  for (int number = 0; number < 30; ++number) {
    cache.store(key(number), weights.bytes().first(1000));
    fs::last_write_time(folder / key(number).name(),
                        fs::file_time_type::clock::now() - std::chrono::hours(30 - number));
    EXPECT_TRUE(cache.find(key(0)));
  }
  EXPECT_FALSE(cache.find(key(1)));
  EXPECT_TRUE(cache.find(key(29)));
  EXPECT_TRUE(fs::exists(folder / "notes.txt"));
  EXPECT_LE(std::distance(fs::directory_iterator(folder), {}), 10);
}

}  // namespace
}  // namespace ulna::testing
