// Masks, the record that holds them, and how they are drawn.
#include "boxes/mask.hpp"

#include "../data/fixtures.hpp"
#include "data/annotated_record.hpp"
#include "data/drawing.hpp"

namespace lungo::test {
namespace {

TEST(Mask, PolygonsCoverThePixelsThatPycocotoolsGives) {
  struct Case {
    std::vector<Polygon> polygons;
    int width;
    int height;
    const char* counts;
    Index area;
    Box bounds;
  };
  for (const Case& known : std::vector<Case>{
           {{{1, 1, 8, 1, 8, 6, 1, 6}}, 10, 8, "95300000000000?", 35, {1, 1, 8, 6}},
           {{{2.3, 0.4, 11.7, 5.5, 0.2, 9.9}},
            12,
            10,
            "9144M41O1N101O0O2O0O2O00K",
            51,
            {0, 0, 12, 10}},
           {{{-3, -2, 14, 3, 5, 20}, {9, 9, 12, 9, 12, 12}},
            12,
            12,
            "0753Mj0OWO0000001N1O1NML0",
            122,
            {0, 0, 12, 12}},
           {{{0, 0, 9, 9, 9, 0, 0, 9}}, 9, 9, "082N2N2N:0F2N2N2O", 40, {0, 0, 9, 8}}}) {
    const Mask mask = Mask::from_polygons(known.polygons, known.width, known.height);
    EXPECT_EQ(mask.compressed(), known.counts);
    EXPECT_EQ(mask, Mask::from_compressed(known.counts, known.width, known.height));
    EXPECT_EQ(mask.area(), known.area);
    EXPECT_EQ(mask.bounds(), known.bounds);
  }
}

TEST(Mask, RunsAgreeWithPixels) {
  for (int seed = 0; seed < 200; ++seed) {
    const Random random(seed);
    const int width = 1 + seed % 13;
    const int height = 1 + seed % 7;
    std::vector<std::uint8_t> a;
    std::vector<std::uint8_t> b;
    Index both = 0;
    Box bounds;
    for (Index i = 0; i < Index{width} * height; ++i) {
      a.push_back(random.below(2 * i, 10) < seed % 11 ? 1 : 0);
      b.push_back(random.below(2 * i + 1, 2));
      both += a.back() & b.back();
      const Index row = i / width;
      const Box pixel = Box{0, 0, 1, 1}.shifted(i % width, row);
      if (a.back() != 0) bounds = bounds.empty() ? pixel : enclosure(bounds, pixel);
    }
    const Mask mask = Mask::from_pixels(a, width, height);
    ASSERT_EQ(mask.pixels(), a);
    ASSERT_EQ(mask.bounds(), bounds);
    ASSERT_EQ(overlap_area(mask, Mask::from_pixels(b, width, height)), both);
    ASSERT_EQ(Mask::from_compressed(mask.compressed(), width, height), mask);
  }
}

TEST(Mask, DamagedCountsAreRefused) {
  for (const char* counts : {"9 3", "9o", "oooooooooo0", "O"})
    EXPECT_TRUE(mentions(error_of([&] { Mask::from_compressed(counts, 3, 4); }), {"damaged"}))
        << counts;
  EXPECT_TRUE(
      mentions(error_of([] { Mask::from_compressed("94", 3, 4); }), {"do not fill its 3x4"}));
}

TEST(AnnotatedRecord, KeepsAllThatItHoldsAndGroupsByLabel) {
  const AnnotatedRecord written{
      .datum = encoded("file", -1),
      .objects = {{.label = 2, .box = {0, 0, 1, 1}, .polygons = {{0, 0, 2.5, 0, 2, 2}}},
                  {.label = 1, .crowd = true, .mask = Mask{3, 2, {1, 5}}},
                  {.label = 2, .xywh = {{1, 2, 3, 4.25}}, .area = 7.5}},
      .width = 3,
      .height = 2,
      .image_id = "42",
      .file_name = "a.jpg"};
  const AnnotatedRecord read = parse_annotated(serialize(written));
  EXPECT_EQ(serialize(read), serialize(written));
  ASSERT_EQ(read.objects.size(), 3);
  EXPECT_EQ(read.objects[0].polygons, written.objects[0].polygons);
  EXPECT_EQ(read.objects[1].instance, 1);
  EXPECT_EQ(read.objects[1].xywh, written.objects[2].xywh);
  EXPECT_EQ(read.objects[1].area, 7.5);
  EXPECT_TRUE(read.objects[2].crowd && read.objects[2].difficult);
  EXPECT_EQ(read.objects[2].mask, written.objects[1].mask);
  EXPECT_EQ(read.datum.bytes + read.image_id + read.file_name, "file42a.jpg");
  EXPECT_TRUE(
      mentions(error_of([] { parse_annotated(serialize(encoded("file"))); }), {"it is a Datum"}));
}

std::vector<int> pixel_at(const Image& image, Index x, Index y) {
  return {image.row(y) + 3 * x, image.row(y) + 3 * x + 3};
}

TEST(Drawing, FramesBoxesTintsMasksAndKeepsCaptionsInside) {
  const std::vector<int> black = {0, 0, 0};
  const Mask left_half{2, 1, {0, 1, 1}};
  const Image image =
      drawn(Image(100, 80, 1), std::vector<Mark>{{{10, 30, 40, 60}, 1, "", &left_half},
                                                 {{60, 30, 90, 60}, 2},
                                                 {{98, -9, 1e30F, 3}, 2, "label"},
                                                 {{NAN, 79, NAN, 80}, 3}});
  EXPECT_NE(pixel_at(image, 20, 45), black);
  EXPECT_EQ(pixel_at(image, 75, 45), black);
  EXPECT_NE(pixel_at(image, 60, 45), black);
  EXPECT_NE(pixel_at(image, 10, 45), pixel_at(image, 60, 45));
  EXPECT_EQ(pixel_at(image, 89, 45), pixel_at(image, 60, 45));
  EXPECT_NE(pixel_at(image, 80, 0), black);
  EXPECT_EQ(drawn(Image(1, 1, 3), std::vector<Mark>{{{0, 0, 1, 1}, 1, "wide"}}).width, 1);
}

}  // namespace
}  // namespace lungo::test
