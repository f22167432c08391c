// YOLO's loss and output, and Darknet's files.
#include <cmath>

#include "data/fixtures.hpp"
#include "format/npy.hpp"
#include "layers/yolo/overlap_loss.hpp"
#include "support/json.hpp"
#include "support/nets.hpp"
#include "support/training.hpp"

namespace lungo::test {
namespace {

using std::to_string;

// One anchor of 8x8 pixels and two classes, on 2x2 cells of 8 pixels.
std::string head_net(const std::string& type, const std::string& options, int batch = 1,
                     int rows = 1, const std::string& head = "") {
  return "force_backward: true input: 'head' input_dim: [" + to_string(batch) +
         ", 7, 2, 2] input: 'label' input_dim: [1, 1, " + to_string(rows) +
         ", 8] layer { name: 'y' type: '" + type + "' top: 'y' bottom: 'head' " +
         (type == "YoloLoss" ? "bottom: 'label'" : "") +
         " yolo_param { classes: 2 anchor: [8, 8] head { mask: 0 stride: 8 " + head + " } " +
         options + " } }";
}

struct Pass {
  float loss;
  std::vector<float> gradient;
};

Pass run_loss(const TestNet& net, const std::vector<float>& head,
              const std::vector<float>& labels) {
  net.write("head", head);
  net.write("label", labels);
  net->forward();
  net->check_labels();
  net->backward();
  return {net.read("y")[0], net->read_gradient(net->find("head")).values};
}

const std::vector<float> kNoTruths(8, -1);
const std::vector<float> kInFirstCell = {0, 2, 0, 0.05F, 0.1F, 0.55F, 0.4F, 0};

TEST(YoloLoss, HasItsKnownValues) {
  const TestNet net(head_net("YoloLoss", "label_smoothing: 0.2"));
  const std::vector<float> zeros(28);
  EXPECT_NEAR(run_loss(net, zeros, kNoTruths).loss, 4 * std::log(2), 1e-6);

  const Pass pass = run_loss(net, zeros, kInFirstCell);
  const double weight = 2 - 0.5 * 0.3;
  const std::vector<double> expected = {weight * -0.1, 0,   0,   weight * -std::log(0.6),
                                        -0.5,          0.4, -0.4};
  for (std::size_t entry = 0; entry < 7; ++entry)
    EXPECT_NEAR(pass.gradient[4 * entry], expected[entry], 1e-6);
  EXPECT_EQ(pass.gradient[4 * 4 + 1], 0.5F);

  const std::vector<float> crowd = {0, 2, 0, 0, 0, 1, 0.5F, 2};
  EXPECT_NEAR(run_loss(net, zeros, crowd).loss, 2 * std::log(2), 1e-6);
  EXPECT_TRUE(mentions(error_of([&] {
                         run_loss(net, zeros, {0, 3, 0, 0, 0, 1, 1, 0});
                       }),
                       {"label 3", "1 to 2"}));
}

// The first cell's seven gradients, when every cell has these values.
std::vector<double> first_gradients(const std::string& head, const std::vector<float>& values,
                                    const std::vector<float>& labels = kInFirstCell) {
  std::vector<float> cells;
  for (const float value : values) cells.insert(cells.end(), 4, value);
  const Pass pass = run_loss(TestNet(head_net("YoloLoss", "", 1, 1, head)), cells, labels);
  std::vector<double> first;
  for (std::size_t at = 0; at < cells.size(); at += 4) first.push_back(pass.gradient[at]);
  return first;
}

TEST(YoloLoss, AHeadsOwnRulesHaveTheirKnownValues) {
  const std::vector<float> zeros(7);
  EXPECT_TRUE(all_near(first_gradients("box_weight: 0 objectness_weight: 4 class_weight: 3", zeros),
                       {0, 0, 0, 0, -2, 1.5, -1.5}, 1e-6));
  EXPECT_TRUE(all_near(first_gradients("max_delta: 0.25", zeros),
                       {-0.185, 0, 0, 0.25, -0.5, 0.5, -0.5}, 1e-6));
  const double focus = 0.25 * (0.5 + std::log(2));
  EXPECT_TRUE(all_near(first_gradients("box_weight: 0 focal_loss: true", zeros),
                       {0, 0, 0, 0, -0.5, focus / 2, -focus / 2}, 1e-6));

  // The box is 0.5 x 0.3 around 0.3 and 0.25, and the prediction overlaps it by 0.135 / 0.265.
  const auto smooth = [](const std::string& threshold, float class_logit) {
    return first_gradients("objectness_smooth: true ignore_thresh: " + threshold,
                           {0, 0, 0, 0, 0, class_logit, class_logit})[4];
  };
  EXPECT_NEAR(smooth("0.5", 0), 0.5 - 0.135 / 0.265, 1e-6);
  EXPECT_EQ(smooth("0.6", 0), 0.5);
  EXPECT_EQ(smooth("0.5", -2), 0.5);

  EXPECT_TRUE(all_near(
      first_gradients("new_coords: true scale_x_y: 2",
                      {0.75F, 0.5F, 0.25F, 0.5F, 0.2F, 0.3F, 0.4F}),
      {1.85 * 0.4, 0, 1.85 * -0.25, 1.85 * (0.5 - std::sqrt(0.15)), -0.8, 0.3, -0.6}, 1e-6));
  EXPECT_TRUE(mentions(error_of([&] { first_gradients("gaussian: true", zeros); }),
                       {"no loss for a `gaussian` head"}));
}

TEST(YoloLoss, StaysFiniteForAnyLogitsAndAnyBatch) {
  const std::vector<float> extremes = {0, 50, -50, 1e30F, -1e30F, INFINITY, -INFINITY};
  for (const char* kind : {"ORIGINAL", "IOU", "GIOU", "DIOU", "CIOU"}) {
    for (const auto& [batch, head_options] :
         {std::pair{1, ""}, std::pair{2, ""}, std::pair{4, ""}, std::pair{2, "focal_loss: true"},
          std::pair{1, "new_coords: true focal_loss: true objectness_smooth: true"}}) {
      const TestNet net(
          head_net("YoloLoss", std::string("box_loss: ") + kind, batch, 1, head_options));
      for (int seed = 0; seed < 20; ++seed) {
        std::vector<float> head(Index{28} * batch);
        for (Index i = 0; i < std::ssize(head); ++i) head[i] = extremes[Random(seed).below(i, 7)];
        const std::vector<float> tiny = {0, 1, 0, 0, 0, 1e-30F, 1e-30F, 0};
        const Pass pass =
            run_loss(net, head, seed == 0 ? kNoTruths : (seed % 2 == 0 ? tiny : kInFirstCell));
        ASSERT_TRUE(std::isfinite(pass.loss)) << kind << seed;
        for (const float value : pass.gradient) ASSERT_TRUE(std::isfinite(value)) << kind << seed;
      }
    }
  }
}

TEST(YoloLoss, OverlapLossesHaveTheirValuesAndGradients) {
  const auto loss = [](yolo::BoxLoss kind) {
    return yolo::overlap_loss(kind, {2, 1, 2, 2}, {2, 1, 6, 3}).value;
  };
  EXPECT_NEAR(loss(yolo::BoxLoss::kIou), 10.0 / 11, 1e-6);
  EXPECT_NEAR(loss(yolo::BoxLoss::kGiou), 10.0 / 11 + 4.0 / 15, 1e-6);
  EXPECT_NEAR(loss(yolo::BoxLoss::kDiou), 10.0 / 11 + 5.0 / 34, 1e-6);
  const double shape = std::pow(2 / M_PI * (std::atan(2) - std::atan(1)), 2);
  EXPECT_NEAR(loss(yolo::BoxLoss::kCiou),
              10.0 / 11 + 5.0 / 34 + shape * shape / (10.0 / 11 + shape), 1e-6);

  for (const auto& [kind, head_options, value] :
       {std::tuple{"GIOU", "", 0.15F}, std::tuple{"DIOU", "", 0.15F},
        std::tuple{"DIOU", "new_coords: true scale_x_y: 2", 0.48F}}) {
    const TestNet net(
        head_net("YoloLoss", std::string("box_weight: 3 box_loss: ") + kind, 1, 1, head_options));
    std::vector<float> head(28, value);
    const Pass pass = run_loss(net, head, kInFirstCell);
    for (const int at : {0, 4, 8, 12}) {
      head[at] = value + 0.002F;
      const float above = run_loss(net, head, kInFirstCell).loss;
      head[at] = value - 0.002F;
      EXPECT_NEAR(pass.gradient[at], (above - run_loss(net, head, kInFirstCell).loss) / 0.004, 1e-3)
          << kind << at;
      head[at] = value;
    }
  }
}

TEST(YoloOutput, DecodesAndSuppressesWithinAClass) {
  const TestNet net(head_net("YoloOutput", "confidence_threshold: 0.3"), {.state = {Phase::kTest}});
  // The first two cells see one place, and the first gives it both classes.
  net.write("head", {99, -99, 0,  0, 0,   0,   0,  0,  0, 0, 0, 0,   0, 0,
                     0,  0,   99, 0, -99, -99, 99, 99, 0, 0, 0, -99, 0, 0});
  net->forward();
  EXPECT_EQ(net.read("y"),
            (std::vector<float>{0, 1, 1, 0.25, 0, 0.75, 0.5, 0, 2, 0.5, 0.25, 0, 0.75, 0.5}));
}

TEST(YoloOutput, FindsTheBestOfFarTooManyCandidates) {
  constexpr Index kCells = 10'000;
  const TestNet net(R"(input: "head" input_dim: [1, 15, 100, 100]
    layer { name: "y" type: "YoloOutput" bottom: "head" top: "y"
            yolo_param { classes: 10 anchor: [1, 1] head { mask: 0 stride: 1 } keep_top_k: 2 } })",
                    {.state = {Phase::kTest}});
  std::vector<float> head(15 * kCells);
  head[7 * kCells + 1] = 2;  // Class 3 of an early cell, and class 9 of the last.
  head[14 * kCells - 1] = 3;
  net.write("head", head);
  net->forward();
  const std::vector<float> rows = net.read("y");
  ASSERT_EQ(rows.size(), 14);
  EXPECT_EQ((std::vector{rows[1], rows[8]}), (std::vector<float>{3, 9}));
  EXPECT_NEAR(rows[3], 0.01, 1e-6);
  EXPECT_NEAR(rows[10], 0.99, 1e-6);
}

TEST(YoloLoss, NamesEveryHeadOfTheWrongWidth) {
  const std::string fault = error_of([] {
    const TestNet net(R"(input: "x" input_dim: [1, 1, 2, 2] input: "label" input_dim: [1, 1, 1, 8]
      layer { name: "a" type: "Convolution" bottom: "x" top: "a" convolution_param { num_output: 60 kernel_size: 1 } }
      layer { name: "b" type: "Convolution" bottom: "x" top: "b" convolution_param { num_output: 60 kernel_size: 1 } }
      layer { name: "y" type: "YoloLoss" bottom: ["a", "b", "label"] yolo_param { classes: 7
        anchor: [1, 1, 2, 2, 3, 3] head { mask: [0, 1, 2] stride: 1 } head { mask: 0 stride: 1 } } })");
  });
  EXPECT_TRUE(mentions(
      fault, {"net.prototxt:2", "`a` `num_output: 36`", "net.prototxt:3", "`b` `num_output: 12`"}));
}

TEST(Darknet, TheZooHasTheCfgsLayersAndCounts) {
  LUNGO_NEEDS_SHARED();
  const std::map<std::string, std::pair<std::string, Index>> cfgs = {
      {"yolov2-tiny-voc", {"", 15'861'773}},
      {"yolov3-tiny", {"yolov3_tiny", 8'852'366}},
      {"yolov3", {"yolov3", 61'949'149}},
      {"yolov4-tiny", {"yolov4_tiny", 6'056'606}},
      {"yolov4", {"", 64'363'101}}};
  for (const auto& [cfg, expected] : cfgs) {
    const ScratchFolder scratch;
    json_of("import --out=m " + shared_path("corpus/darknet/" + cfg + ".cfg"));
    const Json imported = json_of("check --model=m/net.prototxt --set=size=416");
    EXPECT_EQ(imported["learnable"], expected.second) << cfg;
    if (expected.first.empty()) continue;
    const Json zoo = json_of("check --set=test_data=,test_batch=1 --model=" +
                             source_path("models/" + expected.first + "/net.prototxt"));
    EXPECT_EQ(zoo["learnable"], expected.second) << cfg;
    EXPECT_EQ(zoo["flops"], imported["flops"]) << cfg;
    for (const auto& blob : imported["blobs"].items()) {
      if (blob.key().find('/') != std::string::npos) continue;
      EXPECT_EQ(zoo["blobs"][blob.key()], blob.value()) << cfg << blob.key();
    }
  }
}

TEST(Darknet, YoloFastestGivesItsReferenceOutputs) {
  LUNGO_NEEDS_SHARED();
  const ScratchFolder scratch;
  const std::string from = shared_path("corpus/pretrained/yolo_fastest_1.1/");
  json_of("import --out=m --labels=" + from + "coco.names " + from + "yolo-fastest-1.1.cfg " +
          from + "yolo-fastest-1.1.weights");
  const std::string predict =
      on_test_device("predict", "--model=m/net.prototxt --weights=m/net.caffemodel --out=out " +
                                    from + "input.png");

  // The reference was made with OpenCV's epsilon, and Darknet's moves it a little.
  for (const auto& [set, tolerance] :
       {std::pair{" --set=epsilon=1e-6", 1e-3}, std::pair{"", 0.02}}) {
    json_of(predict + set + " --blobs=layer120,layer129");
    for (const std::string blob : {"layer120", "layer129"}) {
      EXPECT_TRUE(all_near(values_of({read_npy("out/input/" + blob + ".npy")}),
                           values_of({read_npy(from + "out." + blob + ".npy")}), tolerance));
    }
  }

  const Json found = json_of(predict + " --threshold=0.25")["pictures"][0];
  const StoredBlob expected = read_npy(from + "out.detections.npy");
  // The reference's plain NMS leaves 7. The cfg's DIoU-NMS also keeps a second box on the car,
  // whose IoU of 0.55 it lessens by 0.11.
  ASSERT_EQ(found["detections"].size(), 8);
  EXPECT_EQ(found["detections"][0]["name"], "car");
  for (Index row = 0; row < expected.shape[0]; ++row) {
    const float* e = &expected.values[6 * row];
    const Box box =
        Box::around(e[2], e[3], e[4], e[5]).clipped().scaled(found["width"], found["height"]);
    EXPECT_EQ(std::count_if(found["detections"].begin(), found["detections"].end(),
                            [&](const Json& one) {
                              return one["label"] == e[0] + 1 &&
                                     std::abs(one["score"].get<float>() - e[1]) < 0.003F &&
                                     iou(Box::at(one["box"].get<std::vector<float>>().data()),
                                         box) > 0.98F;
                            }),
              1)
        << row;
  }
}

constexpr const char* kCfg =
    "[net]\r\nwidth = 4 # comment\r\nheight=4\r\nchannels=1\r\n\r\n"
    "[convolutional]\nbatch_normalize=1\nfilters=2\nsize=1\nactivation=leaky\n"
    "[maxpool]\nsize=2\nstride=1\n"
    "[route]\nlayers=-1\ngroups=2\ngroup_id=1\n"
    "[convolutional]\nfilters=6\nsize=1\nactivation=linear\n"
    "[yolo]\nanchors=1, 1\nclasses=1\n";

// Biases, scales, means, variances and filters, and then a head that copies its input.
std::string darknet_weights(int minor, int head_channels) {
  std::vector<float> values = {0, 1, 1, 2, 0, 3, 1, 4, 0, 5};
  values.insert(values.end(), head_channels, 0);
  values.insert(values.end(), head_channels, 1);
  return integer_bytes(0, 4) + integer_bytes(minor, 4) + integer_bytes(0, 4) +
         integer_bytes(500'000, 4) + std::string(minor < 2 ? 0 : 4, '\0') +
         std::string(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float));
}

TEST(Darknet, ImportsBothHeadersAndPoolsAsDarknetDoes) {
  for (const int minor : {1, 2}) {
    const ScratchFolder scratch;
    json_of("import --out=m " + put("a.cfg", kCfg) + " " +
            put("a.weights", darknet_weights(minor, 6)));
    write_npy("x.npy", {1, 1, 2, 2}, std::vector<float>{4, 1, 2, 0});
    json_of(on_test_device(
        "predict",
        "--model=m/net.prototxt --weights=m/net.caffemodel --out=o --blobs=layer3 x.npy"));
    std::vector<double> head = values_of({read_npy("o/layer3.npy")});
    head.resize(4);
    EXPECT_TRUE(all_near(head, {18, 3, 8, -0.2}, 1e-4));  // (5x - 3) / 2 * 2 + 1, leaky, pooled.
  }
}

TEST(Darknet, WeightsLoadAsABackboneOrForOtherClasses) {
  const ScratchFolder scratch;
  json_of("import --out=m " + put("a.cfg", kCfg));
  for (const int head_channels : {0, 9}) {
    put("w", darknet_weights(2, head_channels));
    EXPECT_TRUE(
        mentions(run_lungo("check --model=m/net.prototxt --weights=w --reinit_mismatched").err,
                 {"Loaded the weights of 3 layers", "Left fresh: `layer3`"}));
    EXPECT_TRUE(
        mentions(run_lungo("import --out=n a.cfg w").err, {"no weights that fit layer `layer3`"}));
  }
  put("w", darknet_weights(2, 6).substr(0, 64));
  EXPECT_TRUE(mentions(run_lungo("import --out=n a.cfg w").err, {"11 values", "the net has 22"}));
  EXPECT_TRUE(mentions(run_lungo("inspect w").err, {"Darknet's", "lungo import"}));
}

TEST(Darknet, NamesTheLineOfAFault) {
  const ScratchFolder scratch;
  const auto fault = [](const std::string& from, const std::string& to) {
    std::string cfg = kCfg;
    return run_lungo("import --out=m " + put("a.cfg", cfg.replace(cfg.find(from), from.size(), to)))
        .err;
  };
  EXPECT_TRUE(mentions(fault("filters=6", "filters=60"), {"a.cfg:19", "`filters=6`"}));
  EXPECT_TRUE(mentions(fault("filters=2", "filtres=2"), {"a.cfg:8", "`filters`?"}));
  EXPECT_TRUE(mentions(fault("layers=-1", "layers=7"), {"a.cfg:15", "layer 7"}));
  EXPECT_TRUE(mentions(fault("[maxpool]", "[gru]"), {"a.cfg:11", "`[gru]`"}));
}

TEST(Darknet, TheCaffeForksDeployNetsRun) {
  LUNGO_NEEDS_SHARED();
  for (const std::string file : {"mobilenet_yolov3_lite_deploy", "yolov3-tiny"}) {
    const Outcome outcome = run_lungo(on_test_device(
        "time", "--phase=TEST --iterations=1 --model=" +
                    shared_path("corpus/prototxt/eric612--MobileNet-YOLO--" + file + ".prototxt")));
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_TRUE(mentions(outcome.out, {"Yolov3DetectionOutput"}));
  }
}

}  // namespace
}  // namespace lungo::test
