// Images of more than 8 bits: their pixels, their range, and its record beside an LMDB.
#include "data/pixel_range.hpp"

#include <fmt/core.h>
#include <png.h>

#include <cmath>

#include "data/tiff_file.hpp"

namespace lungo::test {
namespace {

using Levels = std::vector<std::uint8_t>;

// From 0 to 255, and unlike in each channel.
int level_at(int x, int y, int c) {
  return (x + 37 * y + 50 * c) % 256;
}

Levels levels_of(const TiffFile& file) {
  Levels levels;
  for (int y = 0; y < file.height; ++y) {
    for (int x = 0; x < file.width; ++x) {
      for (int c = file.samples > 2 ? 2 : 0; c >= 0; --c) levels.push_back(level_at(x, y, c));
    }
  }
  return levels;
}

std::string row_as_tiff(const std::vector<double>& values, TiffFile file = {}) {
  file.width = static_cast<int>(values.size());
  file.height = 1;
  return file.with([&](int x, int, int) { return values[x]; });
}

Levels levels_by(const std::string& file, std::optional<PixelRange> range) {
  return decode_image(file, 0, kMaxImagePixels, range).image.pixels;
}

TEST(PixelRange, TiffsOfEveryDepthAndLayoutHaveTheRightPixels) {
  struct Depth {
    int bits;
    TiffFile::Format format;
    double black;
    double step;
  };
  const std::vector<Depth> depths = {
      {8, TiffFile::kUnsigned, 0, 1},      {8, TiffFile::kSigned, -128, 1},
      {10, TiffFile::kUnsigned, 0, 4},     {12, TiffFile::kUnsigned, 7, 15},
      {14, TiffFile::kUnsigned, 0, 63},    {16, TiffFile::kUnsigned, 7000, 5},
      {16, TiffFile::kSigned, -1000, 9},   {32, TiffFile::kUnsigned, 4e9, 1},
      {32, TiffFile::kSigned, -1e6, 7001}, {32, TiffFile::kFloat, -0.25, 1.0 / 256},
      {64, TiffFile::kFloat, 1e9, 0.125}};
  for (const Depth& depth : depths) {
    for (int layout = 0; layout < 32; ++layout) {
      const TiffFile file{.samples = 1 + layout % 4,
                          .bits = depth.bits,
                          .format = depth.format,
                          .tiled = (layout & 4) != 0,
                          .planar = (layout & 8) != 0,
                          .big_endian = (layout & 16) != 0};
      SCOPED_TRACE(fmt::format("{} bits from {}, layout {}", depth.bits, depth.black, layout));
      const std::string bytes = file.with(
          [&](int x, int y, int c) { return depth.black + depth.step * level_at(x, y, c); });
      const PixelRange range{depth.black, depth.black + 255 * depth.step};
      const DecodedImage decoded = decode_image(bytes, 0, kMaxImagePixels, range);
      ASSERT_EQ(decoded.image.pixels, levels_of(file));
      EXPECT_EQ(decoded.deep_values, depth.bits > 8 ? std::optional(range) : std::nullopt);
      EXPECT_EQ(decoded.had_alpha, file.samples % 2 == 0);
    }
  }
}

TEST(PixelRange, TiledTiffsOfFewBitsAndMinIsWhite) {
  for (const int bits : {1, 2, 4, 8, 16}) {
    for (const bool min_is_white : {false, true}) {
      const TiffFile file{
          .samples = bits == 8 ? 2 : 1, .bits = bits, .tiled = true, .min_is_white = min_is_white};
      Levels expected = levels_of(file);
      for (std::uint8_t& level : expected) level = (level % 3 == 0) == min_is_white ? 0 : 255;
      const std::string bytes = file.with(
          [&](int x, int y, int) { return level_at(x, y, 0) % 3 == 0 ? (1 << bits) - 1 : 0; });
      EXPECT_EQ(levels_by(bytes, {}), expected) << bits << " " << min_is_white;
    }
  }
}

TEST(PixelRange, APngKeepsItsContrastByARangeAndItsHighByteWithout) {
  const std::vector<std::uint16_t> rgb = {0, 1024, 4095, 9000, 511, 2048};
  png_image image{
      .version = PNG_IMAGE_VERSION, .width = 2, .height = 1, .format = PNG_FORMAT_LINEAR_RGB};
  std::string file(1000, '\0');
  png_alloc_size_t size = file.size();
  ASSERT_NE(png_image_write_to_memory(&image, file.data(), &size, 0, rgb.data(), 0, nullptr), 0);
  file.resize(size);
  EXPECT_EQ(levels_by(file, PixelRange{0, 4095}), (Levels{255, 64, 0, 128, 31, 255}));
  EXPECT_EQ(levels_by(file, {}), (Levels{15, 4, 0, 8, 1, 35}));
  EXPECT_EQ(levels_by(file, kWhole16Bits), levels_by(file, {}));
  EXPECT_EQ(decode_image(file).deep_values, (PixelRange{0, 9000}));
  EXPECT_EQ(levels_by(encode_png(noise(4, 4, 3)), PixelRange{0, 4095}), noise(4, 4, 3).pixels);
}

TEST(PixelRange, WithoutOneOnlyARuinedImageIsStretchedForANet) {
  const std::string narrow = row_as_tiff({7000, 7600, 8200});
  EXPECT_EQ(levels_by(narrow, {}), (Levels{27, 29, 32}));
  EXPECT_EQ(decode_keeping_contrast(narrow).image.pixels, (Levels{0, 128, 255}));
  EXPECT_EQ(decode_keeping_contrast(row_as_tiff({256, 20000})).image.pixels, (Levels{1, 78}));
  const std::string below_zero = row_as_tiff({-20000, 0, 20000}, {.format = TiffFile::kSigned});
  EXPECT_EQ(decode_keeping_contrast(below_zero).image.pixels, (Levels{0, 128, 255}));
}

TEST(PixelRange, HotDeadAndMissingPixelsDoNotCount) {
  const std::string thermal = TiffFile{.width = 80, .height = 56}.with([](int x, int y, int) {
    if (x == 3 && y < 20) return y < 10 ? 0 : 65535;
    if (x == 4 && y == 0) return 8300;  // Near enough to be the scene's own.
    return 7000 + 4 * level_at(x, y, 0);
  });
  EXPECT_EQ(decode_image(thermal).deep_values, (PixelRange{7000, 8300}));

  const TiffFile floats{.bits = 32, .format = TiffFile::kFloat};
  EXPECT_EQ(decode_image(row_as_tiff({-9999, 0.5, 1}, floats)).deep_values, (PixelRange{0.5, 1}));
  const std::string holes = row_as_tiff({NAN, 1, 2, 3, INFINITY, -3.4e38}, floats);
  EXPECT_EQ(levels_by(holes, {}), (Levels{0, 0, 128, 255, 255, 0}));
  const std::string halves = row_as_tiff({0x3C00, 0x4200}, {.format = TiffFile::kFloat});
  EXPECT_EQ(decode_image(halves).deep_values, (PixelRange{1, 3}));
  EXPECT_TRUE(mentions(error_of([&] { decode_image(row_as_tiff({NAN}, floats)); }), {"finite"}));
}

TEST(PixelRange, TiffsThatCannotBeReadRightlyAreRefused) {
  const auto refusal = [](const std::string& file) {
    return error_of([&] { decode_image(file); });
  };
  EXPECT_TRUE(mentions(refusal(row_as_tiff({1}, {.bits = 24})), {"24-bit integers"}));
  EXPECT_TRUE(
      mentions(refusal(row_as_tiff({1}, {.bits = 64, .format = TiffFile::kComplex})), {"complex"}));
  std::string inks = row_as_tiff({1}, {.samples = 5});
  inks[inks.find(integer_bytes(262, 2) + integer_bytes(4, 2)) + 8] = /*CMYK*/ 5;
  EXPECT_TRUE(mentions(refusal(inks), {"16 bits that is neither grey nor RGB"}));
  // Its one strip starts two bytes before the end of the file.
  std::string cut = row_as_tiff({1, 2, 3});
  cut.replace(cut.find(integer_bytes(273, 2) + integer_bytes(4, 2)) + 8, 4,
              integer_bytes(cut.size() - 2, 4));
  EXPECT_TRUE(mentions(refusal(cut), {"not a readable TIFF"}));
}

TEST(PixelRange, ADatasetsSpansItsImages) {
  const auto of = [](const std::vector<PixelRange>& ranges) { return range_for_dataset(ranges); };
  EXPECT_EQ(of({{7000, 7500}, {7900, 8200}, {7600, 7600}}), (PixelRange{7000, 8200}));
  EXPECT_EQ(of({{7900, 8200}, {7000, 7500}}), (PixelRange{7000, 8200}));
  EXPECT_EQ(of({{0, 32767}}), (PixelRange{0, 32767}));
  EXPECT_EQ(of({{900, 20000}, {30000, 50000}}), kWhole16Bits);
  EXPECT_EQ(of({{-900, 50000}}), (PixelRange{-900, 50000}));
  EXPECT_EQ(of({{500, 500}}), kWhole16Bits);
  EXPECT_EQ(of({{0, 0}}), (PixelRange{0, 1}));
  EXPECT_EQ(of({{-5, -5}}), (PixelRange{-5, 1}));
}

TEST(PixelRange, IsKeptBesideAnLmdbAndGoesWithIt) {
  const ScratchFolder scratch;
  DatabaseWriter("db").commit({.pixel_range = PixelRange{-0.1, 1.0 / 3}});
  EXPECT_EQ(pixel_range_of("db"), (PixelRange{-0.1, 1.0 / 3}));
  EXPECT_EQ(pixel_range_of("db/data.mdb"), pixel_range_of("db"));
  for (const char* text : {"", "5", "5,5", "9,1", "0,inf", "nan,1", "0,1,2"}) {
    put("db/pixel_range.txt", text);
    EXPECT_TRUE(mentions(error_of([] { pixel_range_of("db"); }), {"db/pixel_range.txt"})) << text;
  }
  write_records("db", {"x"});
  EXPECT_EQ(pixel_range_of("db"), std::nullopt);
}

}  // namespace
}  // namespace lungo::test
