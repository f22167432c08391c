// The detection layers at their edges, with values worked out by hand.
#include <fmt/format.h>

#include <cmath>
#include <filesystem>

#include "support/nets.hpp"
#include "support/training.hpp"

namespace lungo::test {
namespace {

using Values = std::vector<float>;
using Bottoms = std::vector<Array>;

const double kLn2 = std::log(2.0);

// The four quarters of the image, row by row. The last reaches out of it.
const Array kPriors{{1, 2, 16},
                    {0, 0, 0.5F, 0.5F, 0.5F, 0, 1, 0.5F, 0, 0.5F, 0.5F, 1, 0.5F, 0.5F, 1.1F, 1,
                     1, 1, 1,    1,    1,    1, 1, 1,    1, 1,    1,    1, 1,    1,    1,    1}};
const Array kNoOffsets{{1, 16}, Values(16)};
const Array kEvenScores{{1, 8}, Values(8)};
const Array kNoObjects{{1, 1, 1, 8}, Values(8, -1)};

Array one_object(float label = 1) {
  return {{1, 1, 1, 8}, {0, label, 0, 0, 0, 0.5F, 0.5F, 0}};
}

// One layer, after a forward and a backward pass.
class Single : public TestNet {
 public:
  Single(const std::string& layer, const Bottoms& bottoms) : TestNet(text(layer, bottoms)) {
    for (std::size_t i = 0; i < bottoms.size(); ++i)
      write(fmt::format("x{}", i), bottoms[i].values);
    net().forward();
    net().check_labels();
    net().backward();
  }

  std::vector<double> top() const {
    const Values values = read("y");
    return {values.begin(), values.end()};
  }
  Values gradient(const std::string& bottom) const {
    return net().read_gradient(net().find(bottom)).values;
  }

 private:
  static std::string text(const std::string& layer, const Bottoms& bottoms) {
    verify::Specimen specimen;
    std::string names;
    for (const Array& bottom : bottoms) {
      names += fmt::format("bottom: 'x{}' ", specimen.inputs.size());
      specimen.inputs.push_back({bottom.shape});
    }
    specimen.layers = fmt::format("layer {{ name: 'it' top: 'y' {} {} }}", names, layer);
    return specimen.prototxt();
  }
};

std::string multibox(const std::string& options) {
  return fmt::format("type: 'MultiBoxLoss' multibox_loss_param {{ num_classes: 2 {} }}", options);
}

std::string detector(const std::string& options) {
  return fmt::format("type: 'DetectionOutput' detection_output_param {{ num_classes: 2 {} }}",
                     options);
}

double loss_of(const std::string& options, const Array& labels, const Bottoms& extra = {},
               const Array& offsets = kNoOffsets) {
  Bottoms bottoms = {offsets, kEvenScores, kPriors, labels};
  bottoms.insert(bottoms.end(), extra.begin(), extra.end());
  return Single(multibox(options), bottoms).top().at(0);
}

TEST(MultiBoxLoss, LearnsFromAnEmptyImageOnlyIfAsked) {
  EXPECT_EQ(loss_of("", kNoObjects), 0);
  const Array scores{{1, 8}, {0, -9, 0, 0, 0, -9, 0, 0}};
  const Single net(multibox("min_negatives: 2"), {kNoOffsets, scores, kPriors, kNoObjects});
  EXPECT_TRUE(all_near(net.top(), {2 * kLn2}, 1e-6));
  EXPECT_EQ(net.gradient("x1"), (Values{0, 0, -0.5F, 0.5F, 0, 0, -0.5F, 0.5F}));
  EXPECT_NEAR(loss_of("min_negatives: 2 neg_pos_ratio: 1", one_object()), 3 * kLn2, 1e-6);
  EXPECT_NEAR(loss_of("min_negatives: 99", kNoObjects), 4 * kLn2, 1e-6);
}

TEST(MultiBoxLoss, TrainsOnNothingInsideACrowd) {
  const Array labels{{1, 1, 2, 8}, {0, 1, 0, 0, 0, 0.5F, 0.5F, 0, 0, 1, 1, 0, 0.5F, 1, 1, 2}};
  EXPECT_NEAR(loss_of("", labels), 2 * kLn2, 1e-6);
  EXPECT_NEAR(loss_of("mining_type: NONE", labels), 2 * kLn2, 1e-6);
}

TEST(MultiBoxLoss, FollowsItsRarerOptions) {
  EXPECT_NEAR(loss_of("", one_object()), 4 * kLn2, 1e-6);
  EXPECT_NEAR(loss_of("ignore_cross_boundary_bbox: true", one_object()), 3 * kLn2, 1e-6);
  EXPECT_NEAR(loss_of("do_neg_mining: false", kNoObjects), 4 * kLn2, 1e-6);
  EXPECT_NEAR(loss_of("map_object_to_agnostic: true", one_object(7)), 4 * kLn2, 1e-6);

  // The second prior predicts the third's place, so one of the two is suppressed.
  Array offsets = kNoOffsets;
  std::copy_n(Values{-0.5F, 0.5F, -0.5F, 0.5F}.begin(), 4, offsets.values.begin() + 4);
  EXPECT_NEAR(loss_of("nms_param {}", one_object(), {}, offsets), 3 * kLn2, 1e-6);
  EXPECT_NEAR(loss_of("nms_param {} use_prior_for_nms: true", one_object(), {}, offsets), 4 * kLn2,
              1e-6);
  // By their predictions both match this object.
  const Array third{{1, 1, 1, 8}, {0, 1, 0, 0, 0.5F, 0.5F, 1, 0}};
  EXPECT_NEAR(loss_of("use_prior_for_matching: false", third, {}, offsets), 2 * kLn2, 1e-6);

  const Array last{{1, 1, 1, 8}, {0, 1, 0, 0.5F, 0.5F, 0.9F, 1, 0}};
  EXPECT_NEAR(loss_of("", last), 4 * kLn2 + 0.02, 1e-6);
  EXPECT_NEAR(loss_of("bp_inside: true", last), 4 * kLn2, 1e-6);
}

TEST(MultiBoxLoss, TakesRefineDetsPriorsAndObjectness) {
  const Array objectness{{1, 8}, {0, 1, 1, 0.005F, 0, 1, 0, 1}};
  EXPECT_NEAR(loss_of("objectness_score: 0.01", one_object(7), {objectness}), 3 * kLn2, 1e-6);
  Array refinements = kNoOffsets;
  refinements.values[2] = 0.1F;
  EXPECT_NEAR(loss_of("", one_object(), {objectness, refinements}), 3 * kLn2 + 0.005, 1e-6);
}

TEST(MultiBoxLoss, ShowsConfidentMistakesAndNaN) {
  Array scores{{1, 8}, {500, 0, 900, 0, 900, 0, 900, 0}};
  EXPECT_EQ(Single(multibox(""), {kNoOffsets, scores, kPriors, one_object()}).top()[0], 500);
  scores.values[5] = NAN;
  EXPECT_TRUE(std::isnan(
      Single(multibox("neg_pos_ratio: 1"), {kNoOffsets, scores, kPriors, one_object()}).top()[0]));
}

TEST(DetectionLayers, RefuseWhatTheyCannotDo) {
  const auto fault = [](const std::string& layer, const Bottoms& bottoms) {
    return error_of([&] { const Single net(layer, bottoms); });
  };
  const auto of_loss = [&](const std::string& options, const Array& labels = one_object()) {
    return fault(multibox(options), {kNoOffsets, kEvenScores, kPriors, labels});
  };
  EXPECT_TRUE(mentions(
      of_loss("", one_object(1456)),
      {"layer `it`: image 0 of `x3` has an object with label 1456", "1 to 1", "`num_classes`"}));
  EXPECT_TRUE(mentions(of_loss("", one_object(0)), {"label 0, the background's"}));
  EXPECT_TRUE(mentions(of_loss("", {{1}, {1}}), {"bottom 4 must hold labelled boxes"}));
  EXPECT_TRUE(mentions(of_loss("share_location: false"), {"mining_type: NONE"}));
  EXPECT_TRUE(mentions(of_loss("background_label_id: 2"), {"background is class 2"}));
  EXPECT_TRUE(
      mentions(fault(detector(""), {kNoOffsets, kNoOffsets, kPriors}), {"4 priors need 2 scores"}));
  EXPECT_TRUE(
      mentions(fault(detector(""), {kNoOffsets, kEvenScores, kNoOffsets}), {"must hold priors"}));

  const Array map{{1, 1, 1, 1}, {0}};
  const auto of_priors = [&](const std::string& options) {
    return fault(fmt::format("type: 'PriorBox' prior_box_param {{ {} }}", options), {map, map});
  };
  EXPECT_TRUE(mentions(of_priors(""), {"at least one `min_size`"}));
  EXPECT_TRUE(mentions(of_priors("min_size: 0.2"), {"in pixels"}));
  EXPECT_TRUE(mentions(of_priors("min_size: 9 max_size: 8"), {"the larger"}));
  EXPECT_TRUE(mentions(of_priors("min_size: 9 variance: [1, 2]"), {"one, or four"}));
  EXPECT_TRUE(mentions(of_priors("min_size: 9 step_h: 2"), {"`step_w`"}));
  EXPECT_TRUE(mentions(of_priors("min_size: 9 offset_h: 0"), {"0 of `offset_w` and 1 of"}));
  EXPECT_TRUE(mentions(of_priors("min_size: 9 offset: 0 offset_h: 0 offset_w: 0"), {"two forms"}));
  EXPECT_TRUE(mentions(of_priors("min_size: 9 width: 1 height: 1"), {"two forms"}));
  EXPECT_TRUE(mentions(of_priors("width: 0 height: 1"), {"above 0"}));
  EXPECT_TRUE(mentions(fault("type: 'Permute' permute_param { order: [1, 1] }", {map}), {"twice"}));
  EXPECT_TRUE(mentions(fault("type: 'Permute' permute_param { order: 4 }", {map}), {"no axis 4"}));
}

TEST(PriorBox, TakesOpenCvsOffsetsAndSizes) {
  const auto boxes = [](const std::string& options) {
    std::vector<double> top = Single("type: 'PriorBox' prior_box_param {" + options + "}",
                                     {{{1, 1, 1, 1}, {0}}, {{1, 1, 10, 20}, Values(200)}})
                                  .top();
    top.resize(top.size() / 2);
    return top;
  };
  EXPECT_TRUE(all_near(boxes("min_size: 2.5 offset_h: 0.25 offset_w: 0.75"),
                       {0.6875, 0.125, 0.8125, 0.375}, 1e-6));
  EXPECT_TRUE(
      all_near(boxes("width: [4, 8] height: [2, 6] offset_h: [0.3, 0.5] offset_w: [0.2, 0.7]"),
               {0.1, 0.2, 0.3, 0.4, 0.6, 0.4, 0.8, 0.6, 0, 0, 0.4, 0.6, 0.5, 0.2, 0.9, 0.8}, 1e-6));
}

TEST(SmoothL1Loss, WeighsInsideAndOutside) {
  const Bottoms bottoms = {
      {{2, 1}, {0.1F, 3}}, {{2, 1}, {0, 1}}, {{2, 1}, {2, 0.5F}}, {{2, 1}, {10, 3}}};
  EXPECT_TRUE(all_near(Single("type: 'SmoothL1Loss'", {bottoms.begin(), bottoms.end() - 1}).top(),
                       {(0.02 + 0.5) / 2}, 1e-6));
  EXPECT_TRUE(
      all_near(Single("type: 'SmoothL1Loss' smooth_l1_loss_param { sigma: 2 }", bottoms).top(),
               {(10 * 0.08 + 3 * 0.875) / 2}, 1e-6));
}

const Array kProbabilities{{1, 8}, {0.9F, 0.1F, 0.4F, 0.6F, 0.7F, NAN, 0.2F, 0.8F}};

TEST(DetectionOutput, ClipsRefinesAndNeedsNoBackground) {
  const auto rows = [](const std::string& options, const Bottoms& extra = {}) {
    Bottoms bottoms = {kNoOffsets, kProbabilities, kPriors};
    bottoms.insert(bottoms.end(), extra.begin(), extra.end());
    return Single(detector(options), bottoms).top();
  };
  EXPECT_EQ(rows("").size(), 3U * 7);
  EXPECT_TRUE(all_near(rows("keep_top_k: 1"), {0, 1, 0.8, 0.5, 0.5, 1.1, 1}, 1e-6));
  EXPECT_TRUE(all_near(rows("keep_top_k: 1 clip: true"), {0, 1, 0.8, 0.5, 0.5, 1, 1}, 1e-6));
  EXPECT_TRUE(
      all_near(rows("keep_top_k: 1 background_label_id: -1"), {0, 0, 0.9, 0, 0, 0.5, 0.5}, 1e-6));
  EXPECT_EQ(rows("", {{{1, 1, 2, 2}, Values(4)}}), rows(""));

  Array refinements = kNoOffsets;
  refinements.values[4] = 0.25F;
  EXPECT_TRUE(all_near(rows("keep_top_k: 1", {{{1, 8}, {0, 1, 0, 1, 0, 1, 1, 0}}, refinements}),
                       {0, 1, 0.6, 0.75, 0, 1, 0.5}, 1e-6));
}

TEST(DetectionOutput, SavesInTheImagesOwnPixels) {
  const ScratchFolder folder;
  const auto save = [](const std::string& options) {
    const Single net(
        detector(
            "keep_top_k: 1 save_output_param { output_directory: 'out' output_name_prefix: 'p' "
            "label_map_file: 'map' name_size_file: 'sizes' " +
            options + " }"),
        {kNoOffsets, kProbabilities, kPriors});
  };
  save("output_format: 'VOC'");
  EXPECT_FALSE(std::filesystem::exists("out"));

  put("map", "item { name: 'none' label: 0 } item { name: 'cat/dog' label: 1 }");
  put("sizes", "\xEF\xBB\xBFmy \"photo\"\t100 200\r\n\r\n");
  save("output_format: 'VOC'");
  EXPECT_EQ(contents("out/pcat_dog.txt"), "my \"photo\" 0.8 100 50 200 100\n");
  save(
      "output_format: 'ILSVRC' resize_param { resize_mode: FIT_LARGE_SIZE_AND_PAD height: 1 width: "
      "4 }");
  EXPECT_EQ(contents("out/p.txt"), "my \"photo\" 1 0.8 100 50 200 100\n");
  save(
      "output_format: 'COCO' resize_param { resize_mode: FIT_SMALL_SIZE height_scale: 50 "
      "width_scale: 100 }");
  EXPECT_TRUE(
      mentions(contents("out/p.json"), {R"("image_id":"my \"photo\"")", "[50.0,25.0,60.0,25.0]"}));

  put("sizes", "a 100 200\nb 100\n");
  EXPECT_TRUE(mentions(error_of([&] { save("output_format: 'VOC'"); }),
                       {"sizes:2", "a height and a width"}));
}

// Two heads, of 4 and 2 priors in a cell, for 6 classes.
std::string heads_net(int first_scores, int second_scores, int second_offsets, int reshaped) {
  const auto head = [](const char* name, int outputs) {
    return fmt::format(
        "layer {{ name: '{0}' type: 'Convolution' bottom: 'x' top: '{0}' convolution_param {{ "
        "num_output: {1} kernel_size: 1 }} }} layer {{ name: '{0}/p' type: 'Permute' bottom: '{0}' "
        "top: '{0}/p' permute_param {{ order: [0, 2, 3, 1] }} }} layer {{ name: '{0}/f' type: "
        "'Flatten' bottom: '{0}/p' top: '{0}/f' }}\n",
        name, outputs);
  };
  return fmt::format(
      R"(layer {{ name: 'x' type: 'Input' top: 'x' input_param {{ shape {{ dim: [1, 3, 2, 2] }} }} }}
{}{}{}{}layer {{ name: 'p1' type: 'PriorBox' bottom: ['conf1', 'x'] top: 'p1'
        prior_box_param {{ min_size: 1 max_size: 2 aspect_ratio: 2 }} }}
layer {{ name: 'p2' type: 'PriorBox' bottom: ['conf2', 'x'] top: 'p2'
        prior_box_param {{ min_size: [1, 2] }} }}
layer {{ name: 'loc' type: 'Concat' bottom: ['loc1/f', 'loc2/f'] top: 'loc' }}
layer {{ name: 'conf' type: 'Concat' bottom: ['conf1/f', 'conf2/f'] top: 'conf' }}
layer {{ name: 'p' type: 'Concat' bottom: ['p1', 'p2'] top: 'p' concat_param {{ axis: 2 }} }}
layer {{ name: 'rows' type: 'Reshape' bottom: 'conf' top: 'rows'
        reshape_param {{ shape {{ dim: [0, -1, {}] }} }} }}
layer {{ name: 'soft' type: 'Softmax' bottom: 'rows' top: 'rows' softmax_param {{ axis: 2 }} }}
layer {{ name: 'flat' type: 'Flatten' bottom: 'rows' top: 'flat' }}
layer {{ name: 'out' type: 'DetectionOutput' bottom: ['loc', 'flat', 'p'] top: 'out'
        detection_output_param {{ num_classes: 6 }} }})",
      head("loc1", 16), head("conf1", first_scores), head("loc2", second_offsets),
      head("conf2", second_scores), reshaped);
}

TEST(DetectorHeads, ThatDoNotFitAreNamedInOneErrorWithTheNumbersTheyNeed) {
  const auto fault = [](const std::string& text) {
    return error_of([&] { const TestNet net(text); });
  };
  const std::string stale = fault(heads_net(84, 42, 12, 6));
  EXPECT_TRUE(mentions(stale, {"`conf1` (line 3) has `num_output: 84`, and needs 24",
                               "`conf2` (line 5) has `num_output: 42`, and needs 12",
                               "`loc2` (line 4) has `num_output: 12`, and needs 8"}));
  EXPECT_EQ(stale.find("`loc1`"), std::string::npos);

  // Here the Reshape fails first.
  const std::string odd = fault(heads_net(25, 12, 8, 6));
  EXPECT_TRUE(mentions(odd, {"`num_output: 25`, and needs 24"}));
  for (const std::string& text : {stale, odd})
    EXPECT_EQ(matches(text, "(error: )").size(), 1U) << text;
  // And here nothing would.
  EXPECT_TRUE(
      mentions(fault(heads_net(24, 12, 8, 3)), {"`rows` (line 14) has `dim: 3`, and needs 6"}));
}

TEST(DetectorHeads, MayScoreMoreClassesThanASliceKeeps) {
  const TestNet net(R"(
    layer { type: "Input" top: ["x", "boxes"] input_param { shape { dim: [1, 4, 4, 4] } shape { dim: [1, 64] } } }
    layer { type: "Reshape" bottom: "x" top: "rows" reshape_param { shape { dim: [0, -1, 4] } } }
    layer { type: "Softmax" bottom: "rows" top: "all" softmax_param { axis: 2 } }
    layer { type: "Slice" bottom: "all" top: ["two", "rest"] slice_param { axis: 2 } }
    layer { type: "Flatten" bottom: "two" top: "scores" }
    layer { type: "PriorBox" bottom: ["x", "x"] top: "priors" prior_box_param { min_size: 2 } }
    layer { type: "DetectionOutput" bottom: ["boxes", "scores", "priors"] top: "found"
            detection_output_param { num_classes: 2 keep_top_k: 5 } })",
                    {});
  EXPECT_TRUE(net->graph().blobs.contains("found"));
}

TEST(DetectorHeads, NeedNoConversionOfTheirLayout) {
  const TestNet net(heads_net(24, 12, 8, 6), {.state = {Phase::kTest}});
  EXPECT_EQ(node_types(net.net()).find("ToNCHW"), std::string::npos);
  int permutes = 0;
  for (const Step& step : net->plan().steps) {
    if (net->graph().nodes[step.node].type != "Permute") continue;
    EXPECT_EQ(net->graph().values[net->graph().nodes[step.node].inputs[0]].layout,
              Layout::kChannelsLast);
    permutes += step.outputs[0] == step.inputs[0] ? 1 : 0;
  }
  EXPECT_EQ(permutes, 4);
}

}  // namespace
}  // namespace lungo::test
