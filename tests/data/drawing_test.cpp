// Captions in any script. They need the fonts that `./run setup` installs.
#include "data/drawing.hpp"

#include "support/shapes.hpp"
#include "support/testing.hpp"

namespace lungo::test {
namespace {

std::vector<std::uint8_t> captioned(const std::string& caption) {
  return drawn(Image(600, 600, 3), std::vector<Mark>{{{0, 100, 1, 109}, 3, caption}}).pixels;
}

int caption_width(const std::string& caption) {
  const std::vector<std::uint8_t> pixels = captioned(caption);
  const std::uint8_t* last_row = &pixels[Index{99} * 600 * 3];
  int width = 600;
  while (width > 0 && last_row[Index{3} * (width - 1)] == 0) --width;
  return width;
}

TEST(Captions, AreDrawnInTheirOwnScript) {
  // Boxes for missing letters, or the label in their place, would make each pair alike.
  for (const auto& [one, other] : {std::pair("кот", "кит"),
                                   {"γάτα", "γάλα"},
                                   {"猫", "犬"},
                                   {"ねこ", "いぬ"},
                                   {"قط", "قل"},
                                   {"cafe", "café"}}) {
    EXPECT_TRUE(captioned(one) != captioned(other)) << one;
  }
  EXPECT_TRUE(captioned("cafe\u0301") == captioned("café"));
}

TEST(Captions, JoinArabicFromTheRight) {
  // The same word by its initial, medial and final forms, which Unicode also numbers.
  EXPECT_TRUE(captioned("كلب") == captioned("\uFEDB\uFEE0\uFE90"));
  EXPECT_TRUE(captioned("كلب") != captioned("\uFED9\uFEDD\uFE8F"));
  // Hebrew, and then its letters in reverse, held from left to right.
  EXPECT_TRUE(captioned("\u05D0\u05D1") == captioned("\xE2\x80\xAD\u05D1\u05D0\xE2\x80\xAC"));
}

TEST(Captions, GiveWayToTheLabelWhereNoFontHasThem) {
  const std::string unassigned = "\U000E0FF0";
  EXPECT_TRUE(captioned(unassigned + " 0.9") == captioned("кот " + unassigned + " 0.9"));
  EXPECT_TRUE(captioned(unassigned + " 0.9") != captioned(unassigned + " 0.8"));
  EXPECT_GT(caption_width(unassigned), 10);
}

TEST(Captions, TakeAnyBytesAndAnyLength) {
  EXPECT_TRUE(captioned("a\xFF") == captioned("a\\xff"));
  for (const char* caption : {"\xE7\x8C", "\xED\xA0\x80", "\xF4\x90\x80\x80", "\u0301", "\n"})
    EXPECT_GT(caption_width(caption), 2) << caption;
  EXPECT_EQ(caption_width(std::string(1'000'000, 'W')), 600);
}

TEST(Captions, AreDrawnOnAMachineWithoutFonts) {
  const ScratchFolder scratch;
  put_shapes("db", 1);
  put("none.conf", "<fontconfig/>");
  const std::string inspect = build_path("bin/lungo") + " inspect db --out=";
  ASSERT_EQ(run_shell(inspect + "usual").status, 0);
  ASSERT_EQ(run_shell("FONTCONFIG_FILE=$PWD/none.conf " + inspect + "bare").status, 0);
  EXPECT_EQ(run_shell("cmp usual/*.jpg bare/*.jpg").status, 1);
}

}  // namespace
}  // namespace lungo::test
