// Augmentation, and the AnnotatedData layer that applies it.
#include <set>

#include "boxes/packed_masks.hpp"
#include "data/augment/canvas_plan.hpp"
#include "data/augment/crop_sampler.hpp"
#include "data/fixtures.hpp"
#include "format/prototxt.hpp"
#include "support/nets.hpp"
#include "support/shapes.hpp"

namespace lungo::test {
namespace {

using augment::Scene;
using augment::Size;

constexpr const char* kCrops =
    "batch_sampler { max_sample: 1 sampler { min_scale: 0.4 min_aspect_ratio: 0.5 "
    "max_aspect_ratio: 2 } sample_constraint { min_jaccard_overlap: 0.1 } }";

augment::Augmenter augmenter_for(const std::string& transform, const std::string& data = "") {
  const Params net = PrototxtReader().parse_net("layer { transform_param { " + transform +
                                                " } annotated_data_param { " + data + " } }");
  return augment::Augmenter(augment::options_of(net.children("layer")[0], true));
}

Scene augmented(const augment::Augmenter& augmenter, Scene scene, int seed = 0) {
  const augment::Canvas canvas = augmenter.canvas_for(scene.size(), augmenter.choose_resize({}));
  return augmenter.apply(
      std::make_shared<Scene>(std::move(scene)), canvas, Random(seed), [](augment::Draws& draws) {
        return std::make_shared<Scene>(
            augment::scene_of(shapes(50, 40, static_cast<int>(draws.below(100))), 3));
      });
}

TEST(Augment, AMillionCropsAtTheLimitsAreAllValid) {
  const std::vector<augment::Range> scales = {
      {0.809F, 0.809F}, {1, 1}, {1e-6F, 1e-6F}, {1e-6F, 1}, {0.3F, 1}};
  const std::vector<augment::Range> ratios = {{2, 2}, {0.5F, 0.5F}, {1e-6F, 1e-6F}, {1e-6F, 1e30F}};
  augment::Draws draws{Random(1)};
  Index invalid = 0;
  for (int i = 0; i < 1'000'000; ++i) {
    const Box crop = augment::draw_crop({scales[i % 5], ratios[i / 5 % 4]}, draws);
    invalid += crop.empty() || crop != crop.clipped() ? 1 : 0;
  }
  EXPECT_EQ(invalid, 0);
}

TEST(Augment, ACropMeetsTheFirstKindOfConstraint) {
  const augment::Augmenter augmenter =
      augmenter_for("",
                    "batch_sampler { sampler { min_scale: 0.3 } max_sample: 1 max_trials: 2000 "
                    "sample_constraint { min_jaccard_overlap: 0.5 min_object_coverage: 2 } }");
  const std::vector<Box> objects = {{0.1F, 0.1F, 0.5F, 0.6F}};
  augment::Draws draws{Random(2)};
  for (int i = 0; i < 20; ++i)
    EXPECT_GE(iou(choose_crop(augmenter.options().samplers, objects, draws), objects[0]), 0.5F);
  EXPECT_EQ(choose_crop(augmenter.options().samplers, {}, draws), (Box{0, 0, 1, 1}));
}

// Of the pixels that have the colour of `label` or lie in its masks, the share that do both.
double agreement(const Scene& scene, int label) {
  std::vector<std::uint8_t> masked(Index{scene.image.width} * scene.image.height);
  for (const augment::SceneObject& each : scene.objects) {
    if (each.object.label != label) continue;
    const std::vector<std::uint8_t> pixels = each.pixels(scene.size());
    const Box box = each.object.box.scaled(static_cast<float>(scene.image.width),
                                           static_cast<float>(scene.image.height));
    const Box bounds = Mask::from_pixels(pixels, scene.image.width, scene.image.height).bounds();
    if (label == 1 && box.width() > 10 && box.height() > 10) {
      EXPECT_GT(iou(box, bounds), 0.8F);
    }
    for (std::size_t i = 0; i < pixels.size(); ++i) masked[i] |= pixels[i];
  }
  double both = 20;  // So that a sliver counts for little.
  double either = both;
  for (std::size_t i = 0; i < masked.size(); ++i) {
    const bool coloured = scene.image.pixels[3 * i + 3 - label] > 127;
    both += coloured && masked[i] != 0 ? 1 : 0;
    either += coloured || masked[i] != 0 ? 1 : 0;
  }
  return both / either;
}

TEST(Augment, BoxesAndMasksMoveWithThePixels) {
  for (const std::string steps :
       {"resize_param { height: 90 width: 120 interp_mode: [LINEAR, AREA, CUBIC] }",
        "resize_param { height: 100 width: 100 resize_mode: FIT_LARGE_SIZE_AND_PAD }",
        "resize_param { height: 80 width: 80 resize_mode: FIT_SMALL_SIZE pad_to_multiple: 32 }",
        "resize_param { height: 120 width: 120 } crop_h: 90 crop_w: 70", ""}) {
    const augment::Augmenter augmenter = augmenter_for(
        steps + " mirror: true expand_param { prob: 0.5 max_expand_ratio: 2 }", kCrops);
    for (int seed = 0; seed < 12; ++seed) {
      const Scene scene = augmented(augmenter, augment::scene_of(shapes(140, 100, seed), 3), seed);
      for (const int label : {1, 2}) EXPECT_GT(agreement(scene, label), 0.8) << steps << seed;
    }
  }
}

TEST(Augment, AMosaicShowsPartsOfFourImages) {
  const augment::Augmenter augmenter =
      augmenter_for("resize_param { height: 96 width: 96 } mirror: true", "mosaic_prob: 1");
  std::size_t most_objects = 0;
  double total = 0;
  for (int seed = 0; seed < 10; ++seed) {
    const Scene scene = augmented(augmenter, augment::scene_of(shapes(50, 40, seed), 3), seed);
    most_objects = std::max(most_objects, scene.objects.size());
    total += agreement(scene, 1);  // Less than 1, for a shape that is mostly hidden has no label.
  }
  EXPECT_GT(most_objects, 2);
  EXPECT_GT(total / 10, 0.7);
}

TEST(Augment, AnAffineMapMovesBoxesAndMasksWithThePixels) {
  for (const std::string limits : {"scale: 0.3 translate: 0.1", "rotate: 40 shear: 10"}) {
    for (const std::string data : {"", "mosaic_prob: 1"}) {
      const augment::Augmenter augmenter = augmenter_for(
          "resize_param { height: 128 width: 128 resize_mode: FIT_LARGE_SIZE_AND_PAD } mirror: "
          "true "
          "affine_param { " +
              limits + " }",
          data);
      std::size_t most_objects = 0;
      for (int seed = 0; seed < 12; ++seed) {
        const Scene scene =
            augmented(augmenter, augment::scene_of(shapes(140, 100, seed), 3), seed);
        most_objects = std::max(most_objects, scene.objects.size());
        for (const int label : {1, 2}) EXPECT_GT(agreement(scene, label), 0.8) << limits << seed;
      }
      EXPECT_EQ(most_objects > 2, !data.empty());
    }
  }
}

TEST(Augment, AnAffineMapWithoutLimitsIsTheLetterbox) {
  const std::string letterbox =
      "resize_param { height: 64 width: 64 resize_mode: FIT_LARGE_SIZE_AND_PAD pad_to_multiple: 16 "
      "pad_value: 114 } ";
  const Scene stored = augment::scene_of(shapes(64, 40, 1), 3);
  const Scene plain = augmented(augmenter_for(letterbox), stored);
  const Scene mapped = augmented(augmenter_for(letterbox + "affine_param { }"), stored);
  EXPECT_EQ(plain.size(), (Size{64, 48}));
  EXPECT_EQ(plain.image.row(3)[0], 114);
  EXPECT_EQ(plain.image.row(4)[0], 0);
  EXPECT_EQ(mapped.image.pixels, plain.image.pixels);
  for (const int i : {0, 1}) {
    EXPECT_GT(iou(mapped.objects.at(i).object.box, plain.objects.at(i).object.box), 0.9999F);
    EXPECT_EQ(mapped.objects[i].pixels(plain.size()), plain.objects[i].pixels(plain.size()));
  }
  EXPECT_TRUE(mentions(error_of([&] { augmenter_for(letterbox + "affine_param { }", kCrops); }),
                       {"takes the place of crops"}));
}

TEST(Augment, TheOutlinesOfALargePhotoShrinkWithIt) {
  const augment::Augmenter augmenter =
      augmenter_for("resize_param { height: 60 width: 80 } affine_param { }");
  const Scene small = augmenter.shrunk(augment::scene_of(shapes(400, 300, 1), 3));
  EXPECT_EQ(small.objects.at(0).labelled_size, (Size{160, 120}));
  for (const int label : {1, 2}) EXPECT_GT(agreement(augmented(augmenter, small), label), 0.85);

  Scene stored_small = augment::scene_of(shapes(400, 300, 1), 3);
  stored_small.image = small.image;
  EXPECT_EQ(augmenter.shrunk(stored_small).objects.at(0).labelled_size, (Size{160, 120}));
}

TEST(Augment, TheEmitRuleSaysWhichBoxesStay) {
  const auto kept = [](const augment::Emit& emit) {
    Scene scene;
    for (const Box box : {Box{0.25F, 0, 0.75F, 1}, Box{0.4F, 0, 1, 1}, Box{0.5F, 0, 1, 1}})
      scene.objects.push_back({{.box = box}});
    scene.look_through({0, 0, 0.5F, 1}, emit);
    EXPECT_TRUE(scene.objects.empty() || scene.objects[0].object.box == (Box{0.5F, 0, 1, 1}));
    return scene.objects.size();
  };
  EXPECT_EQ(kept({}), 2);
  EXPECT_EQ(kept({augment::Emit::Rule::kCentre}), 1);
  EXPECT_EQ(kept({augment::Emit::Rule::kCovered, 0.1F}), 2);
  EXPECT_EQ(kept({augment::Emit::Rule::kCovered, 0.5F}), 0);
}

TEST(Augment, EachDistortionAndNoiseChangesTheImage) {
  std::set<std::vector<std::uint8_t>> results = {noise(24, 16, 3).pixels};
  for (const char* step :
       {"distort_param { brightness_prob: 1 brightness_delta: 100 }",
        "distort_param { contrast_prob: 1 contrast_lower: 2 contrast_upper: 2 }",
        "distort_param { saturation_prob: 1 saturation_lower: 0.5 saturation_upper: 0.5 }",
        "distort_param { hue_prob: 1 hue_delta: 60 }", "noise_param { hist_eq: true }",
        "noise_param { inverse: true }", "noise_param { decolorize: true }",
        "noise_param { gauss_blur: true }", "noise_param { jpeg: 30 }",
        "noise_param { posterize: true }", "noise_param { erode: true }",
        "noise_param { saltpepper: true saltpepper_param { fraction: 0.2 value: 0 } }",
        "noise_param { clahe: true }", "noise_param { convert_to_hsv: true }",
        "noise_param { convert_to_lab: true }"}) {
    const augment::Augmenter augmenter = augmenter_for(step);
    EXPECT_TRUE(results.insert(augmented(augmenter, {noise(24, 16, 3)}).image.pixels).second)
        << step;
    EXPECT_EQ(augmented(augmenter, {noise(24, 16, 1)}).image.channels, 1) << step;
  }
  const Scene doubled = augmented(
      augmenter_for("distort_param { contrast_prob: 1 contrast_lower: 2 contrast_upper: 2 }"),
      {augment::plain({2, 2}, 3, {10, 100, 200})});
  EXPECT_EQ(doubled.image.pixels, augment::plain({2, 2}, 3, {20, 200, 255}).pixels);
}

TEST(Augment, NamesAnOptionThatMakesNoSense) {
  const auto fault = [](const std::string& transform, const std::string& data = "") {
    return error_of([&] { augmenter_for(transform, data); });
  };
  EXPECT_TRUE(mentions(fault("resize_param { width: 3 }"), {"`height` cannot be 0"}));
  EXPECT_TRUE(mentions(fault("distort_param { contrast_prob: 1 }"), {"`contrast_lower`"}));
  EXPECT_TRUE(mentions(fault("expand_param { max_expand_ratio: 0.5 }"), {"from 1 to 100"}));
  EXPECT_TRUE(mentions(fault("resize_param { width: 8 height: 8 } crop_size: 9"), {"9x9", "8x8"}));
  EXPECT_TRUE(mentions(fault("", "batch_sampler { sampler { max_scale: 2 } }"), {"`max_scale`"}));
}

TEST(Augment, ImagesOfManySizesShareAFewCanvases) {
  const augment::Augmenter augmenter = augmenter_for(
      "resize_param { resize_mode: FIT_SMALL_SIZE height: 128 width: 128 max_size: 400 "
      "pad_to_multiple: 8 }");
  std::vector<Size> images;
  augment::Draws draws{Random(3)};
  while (images.size() < 101)
    images.push_back(
        {static_cast<int>(50 + draws.below(400)), static_cast<int>(50 + draws.below(400))});
  const augment::CanvasPlan plan(augmenter, images, 2, true);
  ASSERT_TRUE(plan.groups_by_aspect());
  EXPECT_EQ(plan.largest(), (Size{400, 128}));

  std::set<Index> seen;
  std::set<std::pair<int, int>> sizes;
  for (Index position = 0; position < 102; position += 2) {
    const std::vector records = {plan.record_at(position, Random(4)),
                                 plan.record_at(position + 1, Random(4))};
    const augment::Canvas canvas = plan.canvas_for(records, Random(position));
    EXPECT_LE(canvas.size.width * canvas.size.height, 400 * 128);
    sizes.emplace(canvas.size.width, canvas.size.height);
    for (const Index record : records) {
      seen.insert(record);
      const Size own = augmenter.canvas_for(images[record], canvas.resize).size;
      EXPECT_TRUE(own.width <= canvas.size.width && own.height <= canvas.size.height);
    }
  }
  const std::vector<Index> mixed = {0, 1, 2, 3, 4, 5, 6, 7};
  const Size shrunk = plan.canvas_for(mixed, {}).size;
  EXPECT_LE(shrunk.width * shrunk.height, 400 * 128);
  EXPECT_EQ(seen.size(), 101);
  EXPECT_GT(sizes.size(), 2);
  EXPECT_LE(sizes.size(), 16);
}

std::string annotated_net(const std::string& tops, const std::string& transform, int batch = 2) {
  return "layer { name: 'data' type: 'AnnotatedData' top: [" + tops +
         "] data_param { source: 'db' batch_size: " + std::to_string(batch) +
         " } transform_param { " + transform + " } }";
}

TEST(AnnotatedData, GivesARowForEachObjectAndOneForNone) {
  const ScratchFolder scratch;
  AnnotatedRecord first = shapes(8, 8, 0);
  first.objects = {{.label = 2, .box = {0, 0.25F, 0.5F, 1.5F}, .difficult = true},
                   {.label = 1, .box = {0.5F, 0.5F, 0.5F, 1}},
                   {.label = 2, .box = {0, 0, 1, 1}, .crowd = true}};
  AnnotatedRecord empty{raw_datum(noise(5, 7, 1), 0)};
  write_records("db", {serialize(empty), serialize(first), serialize(empty), serialize(empty)});
  const TestNet net(annotated_net("'data', 'label'", "resize_param { height: 4 width: 6 }"));
  net->forward();
  EXPECT_EQ(net->read(net->find("data")).shape, (Shape{2, 3, 4, 6}));
  EXPECT_EQ(net.read("label"),
            (std::vector<float>{1, 2, 0, 0, 0.25, 0.5, 1, 1, 1, 2, 1, 0, 0, 1, 1, 2}));
  net->forward();
  EXPECT_EQ(net.read("label"), std::vector<float>(8, -1));
}

TEST(AnnotatedData, PadsImagesOfDifferentSizesWithZeros) {
  const ScratchFolder scratch;
  write_records("db", {serialize(shapes(40, 20, 0)), serialize(shapes(30, 40, 1))});
  const TestNet net(annotated_net(
      "'data', 'label', 'info', 'masks'",
      "rgb: true mean_value: [55, 0, 0] std_value: [2, 1, 1] "
      "resize_param { resize_mode: FIT_SMALL_SIZE height: 20 width: 20 pad_to_multiple: 16 }"));
  net->forward();
  const Array data = net->read(net->find("data"));
  const Array masks = net->read(net->find("masks"));
  ASSERT_EQ(data.shape, (Shape{2, 3, 32, 48}));
  ASSERT_EQ(masks.shape, (Shape{4, 32, 3}));
  const std::vector<float> info = net.read("info");
  EXPECT_EQ(std::vector(info.begin(), info.end() - 1), (std::vector<float>{20, 40, 1, 26, 20}));
  const PackedMask red{masks.values.data(), 3};
  for (Index y = 0; y < 32; ++y) {
    for (Index x = 0; x < 48; ++x) {
      const float outside = y < 20 && x < 40 ? -27.5F : 0;
      ASSERT_EQ(data.values[y * 48 + x], red.at(y, x) ? 100 : outside) << x << "," << y;
    }
  }
}

TEST(AnnotatedData, EachBatchTakesOneOfSeveralSizes) {
  const ScratchFolder scratch;
  put_shapes("db", 3, 20, 20);
  const TestNet net(
      annotated_net("'data'",
                    "resize_param { height: 8 width: 8 } resize_param { "
                    "height: 16 width: 16 } resize_param { height: 4 width: 4 prob: 0 }"));
  EXPECT_EQ(net->graph().values[net->find("data")].shape, (Shape{2, 3, 16, 16}));
  std::set<Index> sides;
  for (int pass = 0; pass < 16; ++pass) {
    net->forward();
    sides.insert(net->read(net->find("data")).shape[3]);
  }
  EXPECT_EQ(sides, (std::set<Index>{8, 16}));
}

TEST(AnnotatedData, FindsFaultsInTheDataBeforeTheFirstStep) {
  const ScratchFolder scratch;
  const auto fault = [](const std::string& tops) {
    return error_of([&] { const TestNet net(annotated_net(tops, "")); });
  };
  write_datums("db", {raw_datum(noise(4, 4, 3), 1)});
  EXPECT_TRUE(mentions(fault("'data'"), {"record 0", "a Datum", "Data layer"}));

  AnnotatedRecord record = shapes(20, 20, 0);
  record.objects = {{.label = 5, .box = {0, 0, 1, 1}}};
  write_records("db", {serialize(record)});
  EXPECT_TRUE(
      mentions(fault("'data', 'label', 'info', 'masks'"), {"needs masks", "`db` has none"}));
  put("db/labels.txt", "background\ncat\n");
  EXPECT_TRUE(mentions(fault("'data'"), {"record 0", "label 5", "ends at 1"}));
}

}  // namespace
}  // namespace lungo::test
