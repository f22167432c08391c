// A damaged LMDB is refused by name, or gives the records that it was written with.
#include <unistd.h>

#include <filesystem>

#include "data/fixtures.hpp"

namespace lungo::test {
namespace {

class DamagedLmdb : public testing::Test {
 protected:
  // Two levels of pages, and values both in the leaves and on pages of their own.
  void SetUp() override {
    for (int i = 0; i < 60; ++i) records.emplace_back(i % 10 == 3 ? 5000 + i : 300 + i, 'a');
    whole = contents(write_records("db", records) + "/data.mdb");
  }

  // Nothing protects the bytes of a value, but damage must not move its ends.
  bool is_refused(const std::string& file) const {
    put("db/data.mdb", file);
    const std::string error = error_of([&] {
      const Database database("db");
      std::vector<std::size_t> sizes;
      for (Index i = 0; i < database.size(); ++i) sizes.push_back(database.record(i).value.size());
      ASSERT_EQ(sizes.size(), records.size());
      for (std::size_t i = 0; i < sizes.size(); ++i) EXPECT_NEAR(sizes[i], records[i].size(), 1);
    });
    if (error == "no error") return false;
    EXPECT_TRUE(mentions(error, {"`db`"}));
    return true;
  }

  ScratchFolder scratch;
  std::vector<std::string> records;
  std::string whole;
  const Index page_bytes = getpagesize();
};

TEST_F(DamagedLmdb, InTheHeadersOfItsPages) {
  ASSERT_FALSE(is_refused(whole));
  int refused = 0;
  for (int seed = 0; seed < 600; ++seed) {
    SCOPED_TRACE(seed);
    const Random random(seed);
    const Index page = random.below(0, seed % 2 == 0 ? 2 : std::ssize(whole) / page_bytes);
    std::string file = whole;
    file[page * page_bytes + random.below(1, page < 2 ? 152 : 40)] ^=
        static_cast<char>(1 + random.below(2, 255));
    refused += is_refused(file) ? 1 : 0;
  }
  EXPECT_GT(refused, 200);
}

TEST_F(DamagedLmdb, InTheSizeOfAValue) {
  for (const char* key : {"00000020", "00000023"}) {
    std::string file = whole;
    file[whole.find(key + std::string(key[7] == '0' ? "aaa" : "")) - 7] ^= 0x20;
    EXPECT_TRUE(is_refused(file)) << key;
  }
}

TEST_F(DamagedLmdb, ByALostPageOrALostEnd) {
  for (Index start = 0; start < std::ssize(whole); start += page_bytes) {
    SCOPED_TRACE(start);
    EXPECT_TRUE(is_refused(whole.substr(0, start + 100)));
    const bool continues_a_value = whole[start] == 'a';
    EXPECT_NE(is_refused(std::string(whole).replace(start, page_bytes, page_bytes, '\0')),
              continues_a_value);
  }
}

TEST_F(DamagedLmdb, IsNotWhatASparseFileIs) {
  std::filesystem::resize_file("db/data.mdb", Index{1} << 32);
  const Database database("db");
  EXPECT_EQ(database.record(59).value, records[59]);
  EXPECT_LT(database.resident_bytes(), 2 * std::ssize(whole));
}

}  // namespace
}  // namespace lungo::test
