// A small detector of each family learns a few images by heart.
#include "support/detectors.hpp"
#include "support/json.hpp"
#include "support/shapes.hpp"

namespace lungo::test {
namespace {

// Returns the last test's outputs and evaluations. The stand-in GPU is too slow for so many steps.
Json overfit(const std::string& net, int steps, const std::string& flags = "") {
  const ScratchFolder scratch;
  put_shapes("db", 4);
  put("net.prototxt", net);
  put("solver.prototxt",
      "net: 'net.prototxt' type: 'AdamW' base_lr: 0.01 lr_policy: 'cosine' warmup_iter: 5 "
      "test_iter: 4 test_initialization: false snapshot_after_train: false random_seed: 1 "
      "solver_mode: CPU max_iter: " +
          std::to_string(steps));
  return json_of("train --solver=solver.prototxt " + flags);
}

TEST(Overfit, Ssd) {
  EXPECT_GT(overfit(tiny_ssd(), 100)["outputs"]["detection_eval"].get<double>(), 0.9);
}

TEST(Overfit, Yolo) {
  for (const std::string loss : {"ORIGINAL", "CIOU"}) {
    const Json result = overfit(tiny_yolo(), 150, "--set=box_loss=" + loss);
    EXPECT_GT(result["evaluations"]["detection_eval"]["ap50"].get<double>(), 0.9) << loss;
  }
}

TEST(Overfit, AnchorFree) {
  const Json result =
      overfit(tiny_anchor_free(), 150, "--set=mosaic=0,zoom=0,shift=0,flip=false,colour=0");
  EXPECT_GT(result["evaluations"]["detection_eval"]["ap50"].get<double>(), 0.9);
  EXPECT_GT(result["evaluations"]["mask_eval"]["ap50"].get<double>(), 0.9);
}

TEST(Overfit, MaskRcnn) {
  const Json result = overfit(tiny_mask_rcnn(), 200);
  EXPECT_GT(result["evaluations"]["detection_eval"]["ap50"].get<double>(), 0.9);
  EXPECT_GT(result["evaluations"]["mask_eval"]["ap50"].get<double>(), 0.9);
}

}  // namespace
}  // namespace lungo::test
