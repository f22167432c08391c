#include "data/image.hpp"

#include <array>
#include <cstdio>
#include <sstream>

// clang-format off
#include <jpeglib.h>  // It needs FILE.
// clang-format on

#include "fixtures.hpp"

namespace lungo::test {
namespace {

using namespace std::string_literals;
using Bytes = std::vector<std::uint8_t>;

std::string bmp(int width, int height, int bits, int compression, const std::string& table,
                const std::string& pixels) {
  return "BM" + std::string(8, '\0') + integer_bytes(54 + table.size(), 4) + integer_bytes(40, 4) +
         integer_bytes(width, 4) + integer_bytes(height, 4) + integer_bytes(1, 2) +
         integer_bytes(bits, 2) + integer_bytes(compression, 4) + std::string(20, '\0') + table +
         pixels;
}

// A header and one directory of short values: a TIFF file up to its pixels, or EXIF data.
std::string tiff_directory(const std::vector<std::pair<int, int>>& fields, bool big_endian) {
  const auto number = [&](int value, int size) { return integer_bytes(value, size, big_endian); };
  std::string bytes = (big_endian ? "MM" : "II") + number(42, 2) + number(8, 4) +
                      number(static_cast<int>(fields.size()), 2);
  for (const auto& [tag, value] : fields) {
    bytes += number(tag, 2) + number(3, 2) + number(1, 4) + number(value, 2) + number(0, 2);
  }
  return bytes + number(0, 4);
}

std::string tiff(int width, int height, int samples, int orientation, const std::string& pixels) {
  constexpr int kPixelsAt = 256;
  std::vector<std::pair<int, int>> fields = {
      {256, width},     {257, height},      {258, 8},       {262, samples == 1 ? 1 : 2},
      {273, kPixelsAt}, {274, orientation}, {277, samples}, {279, pixels.size()}};
  if (samples == 4) fields.emplace_back(338, /*unassociated alpha*/ 2);
  std::string bytes = tiff_directory(fields, false);
  bytes.resize(kPixelsAt);
  return bytes + pixels;
}

std::array<double, 3> mean_rgb(const Image& image, int width, int height) {
  std::array<double, 3> mean{};
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < 3 * width; ++x) mean[2 - x % 3] += 1.0 * image.row(y)[x] / width / height;
  }
  return mean;
}

TEST(Image, OddFilesGiveTheExpectedPixels) {
  LUNGO_NEEDS_SHARED();
  std::istringstream table(contents(shared_path("data/wild/EXPECTED.tsv")));
  int rows = 0;
  for (std::string row; std::getline(table, row);) {
    if (!row.starts_with("images/")) continue;
    SCOPED_TRACE(row);
    ++rows;
    int width = 0;
    int height = 0;
    std::array<double, 6> mean{};
    ASSERT_EQ(
        std::sscanf(row.c_str() + row.rfind('\t'),
                    " ok %dx%d: mean RGB (%lf,%lf,%lf), top-left quarter (%lf,%lf,%lf)", &width,
                    &height, mean.data(), &mean[1], &mean[2], &mean[3], &mean[4], &mean[5]),
        8);
    const std::string file = contents(shared_path("data/wild/" + row.substr(0, row.find('\t'))));
    const DecodedImage decoded = decode_image(file, 3);
    ASSERT_EQ(std::pair(decoded.image.width, decoded.image.height), std::pair(width, height));
    for (int c = 0; c < 3; ++c) {
      EXPECT_NEAR(mean_rgb(decoded.image, width, height)[c], mean[c], 0.2);
      EXPECT_NEAR(mean_rgb(decoded.image, width / 2, height / 2)[c], mean[3 + c], 0.2);
    }
    EXPECT_EQ(decode_image(file).image.channels, row.starts_with("images/grey") ? 1 : 3);
    EXPECT_EQ(decode_image(file, 1).image.pixels.size(), width * height);
    EXPECT_EQ(decoded.had_alpha,
              row.starts_with("images/alpha") || row.starts_with("images/palette.png"));
    EXPECT_TRUE(mentions(error_of([&] { decode_image(file.substr(0, file.size() * 9 / 10)); }),
                         {"truncated"}));
  }
  EXPECT_EQ(rows, 10);
}

TEST(Image, EveryOrientationEndsUpright) {
  const std::vector<Bytes> expected = {{1, 2, 3, 4, 5, 6}, {3, 2, 1, 6, 5, 4}, {6, 5, 4, 3, 2, 1},
                                       {4, 5, 6, 1, 2, 3}, {1, 4, 2, 5, 3, 6}, {4, 1, 5, 2, 6, 3},
                                       {6, 3, 5, 2, 4, 1}, {3, 6, 2, 5, 1, 4}};
  const std::string jpeg = encode_jpeg(noise(16, 8, 3));
  for (int orientation = 1; orientation <= 8; ++orientation) {
    const Image image = decode_image(tiff(3, 2, 1, orientation, "\1\2\3\4\5\6")).image;
    EXPECT_EQ(image.pixels, expected[orientation - 1]) << orientation;
    EXPECT_EQ(image.width, orientation > 4 ? 2 : 3);

    const std::string exif =
        "Exif\0\0"s + tiff_directory({{274, orientation}}, orientation % 2 == 0);
    const std::string tagged =
        "\xFF\xD8\xFF\xE1" + integer_bytes(exif.size() + 2, 2, true) + exif + jpeg.substr(2);
    EXPECT_EQ(decode_image(tagged).image.pixels,
              upright(decode_image(jpeg).image, orientation).pixels);
  }
}

TEST(Image, BitmapsAndTiffsOfEachKind) {
  const std::string palette = "\1\2\3\0\4\5\6\0"s;
  const std::string masks =
      integer_bytes(0xF800, 4) + integer_bytes(0x7E0, 4) + integer_bytes(31, 4);
  const std::string os2 = "BM" + std::string(8, '\0') + integer_bytes(32, 4) +
                          integer_bytes(12, 4) + "\2\0\1\0\1\0\1\0\1\2\3\4\5\6\x80\0\0\0"s;
  const std::vector<std::pair<std::string, Bytes>> cases = {
      {bmp(1, 2, 24, 0, "", "\1\2\3\0\4\5\6\0"s), {4, 5, 6, 1, 2, 3}},
      {bmp(1, -2, 32, 0, "", "\1\2\3\7\4\5\6\7"), {1, 2, 3, 4, 5, 6}},
      {bmp(2, 1, 1, 0, palette, "\x80\0\0\0"s), {4, 5, 6, 1, 2, 3}},
      {bmp(2, 1, 16, 3, masks, "\0\xF8\xE0\x07"s), {0, 0, 255, 0, 255, 0}},
      {bmp(1, 2, 8, 1, palette, "\1\0\0\0\1\1\0\1"s), {4, 5, 6, 1, 2, 3}},
      {bmp(4, 1, 4, 2, palette, "\0\3\x10\x10\1\0\0\1"s), {4, 5, 6, 1, 2, 3, 4, 5, 6, 1, 2, 3}},
      {bmp(2, 1, 2, 0, palette, "\x40\0\0\0"s), {4, 5, 6, 1, 2, 3}},
      {bmp(3, 1, 4, 0, palette, "\x10\xF0"s), {4, 5, 6, 1, 2, 3, 0, 0, 0}},
      {bmp(1, 1, 24, 0, "a gap", "\1\2\3"), {1, 2, 3}},
      {bmp(1, 1, 16, 3, masks + "\0\0\0\0"s, "\0\xF8"s).replace(14, 1, 1, 56), {0, 0, 255}},
      {os2, {4, 5, 6, 1, 2, 3}},
      {tiff(1, 1, 3, 1, "\1\2\3"), {3, 2, 1}},
      {tiff(1, 1, 4, 1, "\x64\x65\x66\x01"), {102, 101, 100}},
  };
  for (const auto& [file, pixels] : cases) EXPECT_EQ(decode_image(file).image.pixels, pixels);
}

enum class Scans { kOne, kWithRestarts, kOneForEachChannel, kProgressive };

std::string jpeg_in_scans(Image image, Scans scans) {
  jpeg_error_mgr errors{};
  jpeg_compress_struct state{.err = jpeg_std_error(&errors)};
  jpeg_create_compress(&state);
  std::string bytes(1 << 16, '\0');
  auto* start = reinterpret_cast<unsigned char*>(bytes.data());
  auto size = bytes.size();
  jpeg_mem_dest(&state, &start, &size);
  state.image_width = image.width;
  state.image_height = image.height;
  state.input_components = 3;
  state.in_color_space = JCS_RGB;
  jpeg_set_defaults(&state);
  const jpeg_scan_info channels[] = {{1, {0}, 0, 63}, {1, {1}, 0, 63}, {1, {2}, 0, 63}};
  if (scans == Scans::kWithRestarts) state.restart_interval = 1;
  if (scans == Scans::kProgressive) jpeg_simple_progression(&state);
  if (scans == Scans::kOneForEachChannel) {
    state.scan_info = channels;
    state.num_scans = 3;
  }
  jpeg_start_compress(&state, TRUE);
  for (int y = 0; y < image.height; ++y) {
    JSAMPROW row = image.row(y);
    jpeg_write_scanlines(&state, &row, 1);
  }
  jpeg_finish_compress(&state);
  jpeg_destroy_compress(&state);
  return bytes.substr(0, size);
}

TEST(Image, AJpegMayLackItsEndMarkerButNothingElse) {
  for (const Scans scans :
       {Scans::kOne, Scans::kWithRestarts, Scans::kOneForEachChannel, Scans::kProgressive}) {
    SCOPED_TRACE(static_cast<int>(scans));
    const std::string file = jpeg_in_scans(noise(40, 24, 3), scans);
    for (const int lost : {1, 2}) {
      EXPECT_EQ(decode_image(file.substr(0, file.size() - lost)).image.pixels,
                decode_image(file).image.pixels);
    }
    for (std::size_t size = 3; size < file.size() - 2; ++size) {
      ASSERT_TRUE(mentions(error_of([&] { decode_image(file.substr(0, size)); }), {"truncated"}))
          << size;
    }
  }
}

TEST(Image, EncodersRoundTrip) {
  for (const int channels : {1, 3}) {
    const Image image = resized(noise(4, 3, channels), 301, 203);
    EXPECT_EQ(decode_image(encode_png(image)).image.pixels, image.pixels);
    EXPECT_EQ(image_from_planes(planes_of(image), 301, 203, channels).pixels, image.pixels);
    const Bytes lossy = decode_image(encode_jpeg(image)).image.pixels;
    ASSERT_EQ(lossy.size(), image.pixels.size());
    for (std::size_t i = 0; i < lossy.size(); ++i) ASSERT_NEAR(lossy[i], image.pixels[i], 8);
  }
}

TEST(Image, ResizeIsBilinearBetweenPixelCentres) {
  Image image(2, 1, 1);
  image.pixels = {0, 200};
  EXPECT_EQ(resized(image, 4, 1).pixels, (Bytes{0, 50, 150, 200}));
}

TEST(Image, BadFilesAreNamedForWhatTheyAre) {
  std::string huge_jpeg = encode_jpeg(noise(8, 8, 3));
  huge_jpeg.replace(huge_jpeg.find("\xFF\xC0") + 5, 4, "\xEA\x60\xEA\x60");
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "empty"},
      {"GIF89a", "GIF"},
      {"<!DOCTYPE html>", "HTML"},
      {huge_jpeg, "60000x60000, which is more than the limit"},
      {bmp(1 << 30, 1 << 30, 24, 0, "", ""), "limit"},
      {tiff(60000, 60000, 1, 1, "x"), "limit"},
      {bmp(0, 1, 24, 0, "", ""), "no pixels"},
      {bmp(2, 1, 24, 0, "", "12345"), "truncated"},
      {bmp(1, 1, 24, 1, "", "\1\0\0\1"s), "unknown depth or compression"},
      {tiff(3, 2, 1, 1, "123456").substr(0, 259), "not a readable TIFF"},
  };
  for (const auto& entry : cases) {
    EXPECT_TRUE(mentions(error_of([&] { decode_image(entry.first); }), {entry.second}));
  }
}

TEST(Image, DamageGivesAnErrorOrAWholeImage) {
  const std::vector<std::string> files = {
      encode_jpeg(noise(9, 7, 3)), encode_png(noise(9, 7, 3)),
      tiff(3, 2, 3, 6, std::string(18, 'x')),
      bmp(4, 2, 4, 2, "\1\2\3\0"s, "\0\3\x10\x10\1\0\0\2\1\1\2\1\0\1"s)};
  int errors = 0;
  for (int trial = 0; trial < 800; ++trial) {
    const Random random(trial);
    std::string file = files[trial % files.size()];
    file[random.below(0, static_cast<Index>(file.size()))] ^= static_cast<char>(1 << trial / 4 % 8);
    try {
      const Image image = decode_image(file, 3).image;
      EXPECT_EQ(image.pixels.size(), Index{3} * image.width * image.height);
    } catch (const Error&) {
      ++errors;
    }
  }
  EXPECT_GT(errors, 200);
}

}  // namespace
}  // namespace lungo::test
