// The region layers, with values worked out by hand, and the nets that are made of them.
#include <fmt/format.h>

#include <cmath>
#include <numeric>
#include <set>

#include "support/nets.hpp"
#include "support/training.hpp"
#include "verify/trial.hpp"

namespace lungo::test {
namespace {

using Values = std::vector<float>;
using Bottoms = std::vector<Array>;

Array zeros(const Shape& shape) {
  return {shape, Values(shape.count())};
}

Array counting(const Shape& shape) {
  Array array = zeros(shape);
  std::iota(array.values.begin(), array.values.end(), 0.0F);
  return array;
}

Array rows_of(Index length, const Values& values) {
  return {{std::ssize(values) / length, length}, values};
}

const Array kInput = zeros({1, 1, 64, 128});
const Array kInfo = rows_of(3, {60, 100, 1});
const Array kNothingLabelled = rows_of(8, Values(8, -1));
// Class 2 at (0, 0, 32, 32), and a crowd in the right half.
const Array kObjectAndCrowd =
    rows_of(8, {0, 1, 0, 0.5F, 0, 1, 1, 2, 0, 2, 0, 0, 0, 0.25F, 0.5F, 0});

// One layer, after a forward pass.
class RegionLayer : public TestNet {
 public:
  RegionLayer(const std::string& type, const std::string& options, const Bottoms& bottoms,
              int tops = 1)
      : TestNet(text({type + "/", options, {}, tops}, bottoms)) {
    for (std::size_t i = 0; i < bottoms.size(); ++i)
      write(fmt::format("x{}", i), bottoms[i].values);
    net().forward();
    net().check_labels();
  }

  Values top(int index = 0) const { return read(fmt::format("y{}", index)); }
  testing::AssertionResult gives(const std::vector<double>& expected, int index = 0) const {
    const Values values = top(index);
    return all_near({values.begin(), values.end()}, expected, 1e-4);
  }

 private:
  static std::string text(verify::LayerCase layer, const Bottoms& bottoms) {
    for (const Array& bottom : bottoms) layer.inputs.push_back({bottom.shape});
    return verify::specimen_of(layer, false).prototxt();
  }
};

TEST(Anchors, AreRoundedAndStartAtTheCorner) {
  const RegionLayer layer("Anchors", "anchors_param { size: [32, 64] aspect_ratio: [0.5, 1] }",
                          {zeros({1, 1, 1, 2}), zeros({1, 1, 1, 1}), kInput});
  EXPECT_EQ(layer.top(), (Values{0, -23, -11, 23, 11, 0, -16, -16, 16, 16, 0, 41,  -11, 87, 11,
                                 0, 48,  -16, 80, 16, 1, -45, -23, 45, 23, 1, -32, -32, 32, 32}));
}

TEST(AnchorTargets, ServeEachObjectAndLeaveCrowdsAlone) {
  // Two tie as the best at IoU 0.5. Then one of 0.4, one far away, and one in the crowd.
  const Array anchors = rows_of(
      5, {0, 0, 0, 64, 32, 0, 0, 0, 32, 64, 0, 0, 0, 80, 32, 0, 0, 40, 20, 60, 0, 70, 10, 90, 30});
  const RegionLayer layer("AnchorTargets", "", {anchors, kObjectAndCrowd, kInput}, 2);
  EXPECT_EQ(layer.top(), (Values{1, 1, -1, 0, -1}));
  std::vector<double> offsets = {-0.25, 0, std::log(0.5), 0, 0, -0.25, 0, std::log(0.5)};
  offsets.resize(20);
  EXPECT_TRUE(layer.gives(offsets, 1));
  EXPECT_EQ(RegionLayer("AnchorTargets", "", {anchors, kNothingLabelled, kInput}, 2).top(),
            Values(5));
}

TEST(AnchorTargets, KeepATieThatRoundingWouldBreak) {
  const Array anchors = rows_of(5, {0, 0, 0, 32, 32, 0, 16, 0, 48, 32});
  const Array nearly_between = rows_of(8, {0, 1, 0, 0.06250001F, 0, 0.31250003F, 0.5F, 0});
  EXPECT_EQ(RegionLayer("AnchorTargets", "", {anchors, nearly_between, kInput}, 2).top(),
            (Values{1, 1}));
}

TEST(RoiTargets, AddTheObjectsAndPutPositivesFirst) {
  const Array proposals = rows_of(5, {0, 0, 40, 20, 60, 0, 0, 0, 32, 40, 0, 70, 10, 90, 30});
  const RegionLayer layer("ROITargets", "roi_targets_param { num_classes: 3 }",
                          {proposals, kObjectAndCrowd, kInput}, 6);
  EXPECT_EQ(layer.top(0), (Values{0, 0, 0, 32, 40, 0, 0, 0, 32, 32, 0, 0, 40, 20, 60}));
  EXPECT_EQ(layer.top(1), (Values{2, 2, 0}));
  EXPECT_TRUE(layer.gives({0, -1, 0, 5 * std::log(0.8), 0, 0, 0, 0, 0, 0, 0, 0}, 2));
  EXPECT_EQ(layer.top(3), (Values{0, 0, 0, 32, 40, 0, 0, 0, 32, 32}));
  EXPECT_EQ(layer.top(4), (Values{2, 2}));
  EXPECT_EQ(layer.top(5), (Values{1, 1}));
}

TEST(RoiTargets, DrawAFreshBalancedSampleInEachPass) {
  Values proposals;
  for (int i = 0; i < 12; ++i) {
    const auto shift = static_cast<float>(i);
    proposals.insert(proposals.end(), {0, 0, 0, 33 + shift, 32, 0, shift, 40, 20, 60});
  }
  const RegionLayer layer("ROITargets", "roi_targets_param { num_classes: 3 samples: 8 }",
                          {rows_of(5, proposals), kObjectAndCrowd, kInput}, 3);
  std::set<Values> ever;
  for (int pass = 0; pass < 60; ++pass, layer->forward()) {
    ASSERT_EQ(layer.top(1), (Values{2, 2, 0, 0, 0, 0, 0, 0}));
    const Values rois = layer.top();
    std::set<Values> now;
    for (auto row = rois.begin(); row != rois.end(); row += 5) now.emplace(row, row + 5);
    ASSERT_EQ(now.size(), 8U);
    ever.merge(now);
  }
  EXPECT_EQ(ever.size(), 25U);
}

TEST(RegionProposals, AreClippedAndSuppressedWithinEachLevel) {
  // The second falls to the first, the third is outside, and the fourth is past `top_k`.
  const Array anchors = rows_of(5, {0, 0,  0,  40, 40, 0, 0, 0, 40, 42, 0, 110, 0,  120, 10,
                                    0, 50, 10, 60, 20, 1, 0, 0, 40, 40, 1, 80,  40, 100, 60});
  Array offsets = zeros({1, 24});
  offsets.values[22] = 99;
  const RegionLayer layer("RegionProposals", "region_proposals_param { top_k: 3 }",
                          {rows_of(6, {5, 4, 3, 2, 1, 6}), offsets, anchors, kInfo});
  EXPECT_EQ(layer.top(), (Values{0, 0, 40, 100, 60, 0, 0, 0, 40, 40, 0, 0, 0, 40, 40}));
}

TEST(RoiAlign, SamplesTheLevelThatSuitsEachRoi) {
  const auto align = [](const std::string& options, const Bottoms& bottoms) {
    return RegionLayer("ROIAlign", "roi_align_param { pooled_h: 1 pooled_w: 2 " + options + " }",
                       bottoms);
  };
  // A map's value is 8y + x, so a bin gives that at its centre.
  const Array map = counting({1, 1, 8, 8});
  const Array roi = rows_of(5, {0, 1, 2, 5, 4});
  EXPECT_TRUE(align("", {map, roi}).gives({26, 28}));
  EXPECT_TRUE(align("aligned: true", {map, roi}).gives({21.5, 23.5}));
  EXPECT_TRUE(align("pad_rois: true", {map, roi}).gives({26, 28, 0, 0, 0, 0, 0, 0}));
  EXPECT_TRUE(align("", {map, rows_of(5, {-1, 1, 2, 5, 4, 0, 20, 0, 30, 4, 0, NAN, 0, 1e30F, 4})})
                  .gives({0, 0, 0, 0, 0, 0}));

  const Array coarse{{1, 1, 8, 8}, Values(64, -1)};
  const Array rois = rows_of(5, {0, 0, 0, 32, 31, 0, 0, 0, 32, 32});
  EXPECT_TRUE(align("spatial_scale: 0.125 canonical_size: 32", {map, coarse, rois})
                  .gives({16.5, 18.5, -1, -1}));
}

TEST(RoiAlign, PadsToFewCountsWithLittleWaste) {
  std::set<Index> counts;
  for (Index rois = 1; rois <= 512; rois += 3) {
    const Index rows = std::ssize(
        RegionLayer("ROIAlign", "roi_align_param { pooled_h: 1 pooled_w: 1 pad_rois: true }",
                    {zeros({1, 1, 1, 1}), zeros({rois, 5})})
            .top());
    EXPECT_TRUE(rows >= rois && rows <= rois + std::max<Index>(3, rois / 4)) << rois;
    counts.insert(rows);
  }
  EXPECT_EQ(counts.size(), 24U);
}

TEST(RoiPoolings, TakeWholePixels) {
  const Array roi = rows_of(5, {0, 2, 2, 6, 4});
  EXPECT_EQ(
      RegionLayer("ROIPooling", "roi_pooling_param { pooled_h: 2 pooled_w: 2 spatial_scale: 0.5 }",
                  {counting({1, 1, 4, 4}), roi})
          .top(),
      (Values{6, 7, 10, 11}));
  EXPECT_EQ(RegionLayer("PSROIPooling",
                        "psroi_pooling_param { output_dim: 1 group_size: 2 spatial_scale: 0.5 }",
                        {counting({1, 4, 4, 4}), roi})
                .top(),
            (Values{5.5F, 22.5F, 39.5F, 56.5F}));
}

TEST(BoxLoss, TakesTheLabelsOffsetsAndCountsTheBackground) {
  Array offsets{{3, 8}, Values(24, 50)};
  std::copy_n(Values{0.5F, -3, 0, 0}.begin(), 4, &offsets.values[4]);
  const RegionLayer layer("BoxLoss", "box_loss_param { beta: 1 }",
                          {offsets, rows_of(1, {1, 0, -1}), zeros({3, 4})});
  EXPECT_TRUE(layer.gives({(0.125 + 2.5) / 2}));
}

TEST(MaskTargets, AverageTheObjectsPixels) {
  // The second mask has columns 16 to 18 of its first four rows.
  Array masks = zeros({2, 8, 2});
  for (int row = 0; row < 4; ++row) masks.values[16 + 2 * row + 1] = 7;
  const Values box = {0, 15.5F, -0.5F, 19.5F, 7.5F};
  const auto crop = [&](float object) {
    return RegionLayer("MaskTargets", "mask_targets_param { size: 2 }",
                       {rows_of(5, box), rows_of(1, {object}), masks, kInfo})
        .top();
  };
  EXPECT_EQ(crop(1), (Values{1, 0.5F, 0, 0}));
  for (const float object : {-1.0F, 0.0F, 2.0F}) EXPECT_EQ(crop(object), Values(4));
}

TEST(PickClass, DropsThePadding) {
  EXPECT_EQ(RegionLayer("PickClass", "", {counting({4, 3, 1, 2}), rows_of(1, {2, -1, 0})}).top(),
            (Values{4, 5, 0, 0, 12, 13}));
}

TEST(RoiDetections, AreFractionsOfThePaddedInputOrPlaceholders) {
  const Array rois = rows_of(5, {0, 0, 0, 32, 32, 0, 0, 0, 32, 30});
  Array offsets = zeros({2, 12});
  offsets.values[8] = 25;  // Moves the first RoI's second class by 80 pixels.
  const auto detect = [&](const Values& scores) {
    return RegionLayer("ROIDetections", "", {rois, rows_of(3, scores), offsets, kInfo, kInput}, 3);
  };
  const RegionLayer some = detect({0.1F, 0.3F, 0.6F, 0.76F, 0.2F, 0.04F});
  EXPECT_TRUE(some.gives({0, 2, 0.6, 80 / 128.0, 0, 100 / 128.0, 0.5, 0, 1, 0.3, 0, 0, 0.25, 0.5}));
  EXPECT_TRUE(some.gives({0, 80, 0, 100, 32, 0, 0, 0, 32, 32}, 1));
  EXPECT_EQ(some.top(2), (Values{2, 1}));

  const RegionLayer none = detect({1, 0, 0, 1, 0, NAN});
  EXPECT_EQ(none.top(), (Values{0, -1, -1, -1, -1, -1, -1}));
  EXPECT_EQ(none.top(2), Values{-1});
}

// py-faster-rcnn's first anchor is (-84, -40, 99, 55), and decoding adds 1 to the far corner.
TEST(Proposal, HasPyFasterRcnnsArithmeticAndItsPythonName) {
  const Bottoms bottoms = {{{1, 2, 2, 2}, {0, 0, 0, 0, 0.2F, 0, 0, 0.9F}},
                           zeros({1, 4, 2, 2}),
                           rows_of(3, {300, 250, 1})};
  const Values best = {0, 76, 120, 249, 216, 0, 0, 0, 100, 56};
  const RegionLayer layer(
      "Proposal", "proposal_param { feat_stride: 160 ratio: 0.5 scale: 8 post_nms_topn: 2 }",
      bottoms, 2);
  EXPECT_EQ(layer.top(), best);
  EXPECT_EQ(layer.top(1), (Values{0.9F, 0.2F}));

  const auto python = [&](const std::string& text) {
    const std::string options = "python_param { module: 'rpn.proposal_layer' param_str: \"";
    return RegionLayer("Python", options + text + "\" }", bottoms).top();
  };
  const Values all = python("'feat_stride': 160 \\n'scales': !!python/tuple [8]\\nratios: [0.5]");
  ASSERT_EQ(all.size(), 20U);
  EXPECT_EQ(Values(all.begin(), all.begin() + 10), best);
  EXPECT_TRUE(mentions(error_of([&] { python("'stride': 16"); }), {"`stride`", "`feat_stride`"}));
}

TEST(RegionLayers, NameWhatIsWrong) {
  const Array rois = zeros({2, 5});
  const auto fault = [](const std::string& type, const std::string& options, const Bottoms& bottoms,
                        int tops = 1) {
    return error_of([&] { RegionLayer(type, options, bottoms, tops); });
  };
  EXPECT_TRUE(mentions(fault("ROIAlign", "", {kInput, rois}), {"`pooled_h`"}));
  EXPECT_TRUE(mentions(
      fault("ROIPooling", "roi_pooling_param { pooled_h: 1 pooled_w: 1 }", {kInput, zeros({2, 4})}),
      {"bottom 2", "RoIs", "2x4"}));
  EXPECT_TRUE(mentions(fault("RegionProposals", "", {zeros({1, 3}), zeros({1, 8}), rois, kInfo}),
                       {"bottom 1", "2 values"}));
  EXPECT_TRUE(mentions(fault("ROITargets", "roi_targets_param { num_classes: 2 }",
                             {rois, kObjectAndCrowd, kInput}, 3),
                       {"label 2", "1 to 1", "`num_classes`"}));
}

// The zoo's heads, on a backbone of one weight.
const std::string kSmallRcnn = R"(
  import: "../blocks/rcnn.prototxt"
  var { classes: 2  channels: 4  hidden: 8  proposals: 8  rois: 8  test_proposals: 8  detections: 3 }
  layer { name: "in" type: "Input" top: ["data", "label", "im_info", "masks"]
          input_param { shape { dim: [1, 1, 32, 64] } shape { dim: [1, 1, 1, 8] }
                        shape { dim: [1, 3] } shape { dim: [1, 32, 4] } } }
  layer { name: "c1" type: "ConvReLU" bottom: "data" top: "c1" with { channels: 1 kernel: 1 stride: 2 } }
  layer { name: "c${index + 2}" type: "MaxPool" bottom: "c1" top: "c${index + 2}" repeat: 4 }
  layer { name: "heads" type: "MaskRcnnHeads" bottom: ["c2", "c3", "c4", "c5"] })";

TEST(MaskRcnn, TakesNoObjectsAndNoProposalsAsOrdinary) {
  const TestNet net(kSmallRcnn);
  net.write("data", verify::normal({32, 64}).values(Random(1)));
  net.write("masks", Values(128, 255));
  const auto losses = [&](const Values& label, const Values& info) {
    net.write("label", label);
    net.write("im_info", info);
    net->forward();
    net->backward();
    std::string signs;
    for (const char* name : {"objectness", "rpn_box_reg", "classifier", "box_reg", "mask"}) {
      const float loss = net.read(fmt::format("loss_{}", name)).at(0);
      signs += !std::isfinite(loss) ? '?' : loss > 0 ? '+' : '0';
    }
    return signs;
  };
  const Values object = {0, 2, 0, 0.1F, 0.1F, 0.6F, 0.9F, 0};
  EXPECT_EQ(losses(kNothingLabelled.values, {0, 0, 1}), "+0000");
  EXPECT_EQ(net.weight_gradient("roi_heads.mask_head.0.0"), Values(144));
  EXPECT_EQ(losses(kNothingLabelled.values, {32, 64, 1}), "+0+00");
  EXPECT_EQ(losses(object, {0, 0, 1}), "+++++");
  EXPECT_EQ(losses(object, {32, 64, 1}), "+++++");
  EXPECT_TRUE(std::isfinite(net.weight_gradient("c1").at(0)));
}

TEST(MaskRcnn, GivesAMaskForEachRowOfItsDetections) {
  const TestNet net(kSmallRcnn,
                    {.state = {Phase::kTest}, .keep = {"detection_out", "detection_masks"}});
  net.write("label", kNothingLabelled.values);
  net->forward();
  EXPECT_EQ(net.read("detection_out"), (Values{0, -1, -1, -1, -1, -1, -1}));
  EXPECT_EQ(net.read("detection_masks"), Values(784));
  net.write("im_info", {32, 64, 1});
  net->forward();
  EXPECT_EQ(net.read("detection_out").size(), 21U);
  EXPECT_EQ(net.read("detection_masks"), Values(2352, 0.5F));
}

TEST(MaskRcnn, HasTorchvisionsCountsOfParameters) {
  const auto check = [](const std::string& settings) {
    return run_lungo(fmt::format("check --json --model={} --set=synthetic=true,size=64{}",
                                 source_path("models/mask_rcnn_r50_fpn/net.prototxt"), settings))
        .out;
  };
  // torchvision gives 44,401,393 and 41,755,286, without BatchNorm's 53,120 scales and shifts.
  EXPECT_TRUE(mentions(check(""), {"44454513"}));
  EXPECT_TRUE(mentions(check(",masks=false"), {"41808406"}));
}

TEST(PublishedRegionNets, RunAtASmallSize) {
  LUNGO_NEEDS_SHARED();
  for (const std::string file :
       {"rbgirshick--py-faster-rcnn--ZF_end2end_test", "intel--caffe--rfcn_resnet50_test",
        "sanghoon--pva-faster-rcnn--pvanet_lite_test"}) {
    SCOPED_TRACE(file);
    std::string text = contents(shared_path("corpus/prototxt/" + file + ".prototxt"));
    const std::vector<std::pair<std::string, std::string>> smaller = {
        {"dim: 224", "dim: 64"},        {"dim: 640", "dim: 64"},
        {"dim: 1056", "dim: 64"},       {"num_output: 4096", "num_output: 16"},
        {"\"DummyData\"", "\"Input\""}, {"dummy_data_param", "input_param"}};
    for (const auto& [from, to] : smaller) {
      for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos;)
        text.replace(at, from.size(), to);
    }
    const TestNet net(text, {.state = {Phase::kTest}, .keep = {"rois"}});
    Values info = {64, 64, 1, 1};
    info.resize(net.read("im_info").size());
    net.write("im_info", info);
    net->forward();
    const Values scores = net.read("cls_prob");
    const auto rois = static_cast<double>(std::ssize(net.read("rois"))) / 5;
    EXPECT_GE(rois, 1);
    EXPECT_NEAR(std::accumulate(scores.begin(), scores.end(), 0.0), rois, 1e-3);
  }
}

}  // namespace
}  // namespace lungo::test
