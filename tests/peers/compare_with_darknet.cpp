// Gives YoloLoss and Darknet's own library the same heads and boxes, and compares their gradients.
// Darknet's deltas are ours times minus the batch size.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/files.hpp"
#include "base/temporary_folder.hpp"
#include "format/prototxt.hpp"
#include "runtime/model.hpp"

#include <darknet.h>

namespace lungo {
namespace {

constexpr int kBatch = 4;
constexpr int kClasses = 3;
constexpr int kColumns = 5;
constexpr int kRows = 4;
constexpr int kChannels = 3 * (kClasses + 5);
constexpr int kValues = kBatch * kChannels * kRows * kColumns;
constexpr const char* kAnchors = "0.3,0.4, 0.6,0.5, 0.9,1.4, 1.6,1.1, 2,2.5, 3.5,3";
constexpr double kTolerance = 1e-5;

struct GroundTruth {
  int image;
  int label;
  float x, y, width, height;
};

// The last image has no object. The others have enough that some share a cell and an anchor.
std::vector<GroundTruth> draw_truths(Random random) {
  std::vector<GroundTruth> ground_truths;
  for (int i = 0; i < 60; ++i) {
    const Random draw = random.fork(i);
    ground_truths.push_back({i / 20, static_cast<int>(draw.below(0, kClasses)),
                             0.1F + 0.8F * draw.uniform(1), 0.1F + 0.8F * draw.uniform(2),
                             0.03F + 0.6F * draw.uniform(3), 0.03F + 0.6F * draw.uniform(4)});
  }
  return ground_truths;
}

// A cell is one pixel of this net's input.
std::vector<float> darknet_deltas(const std::string& mask, const std::vector<float>& logits,
                                  const std::vector<GroundTruth>& ground_truths) {
  const TemporaryFolder folder;
  std::string path = folder.path() + "/head.cfg";
  write_file(path,
             fmt::format("[net]\nbatch={}\nwidth={}\nheight={}\nchannels={}\n[yolo]\nmask={}\n"
                         "anchors={}\nnum=6\nclasses={}\nignore_thresh=0.5\ntruth_thresh=1\n",
                         kBatch, kColumns, kRows, kChannels, mask, kAnchors, kClasses));
  network* net = parse_network_cfg(path.data());
  std::copy(logits.begin(), logits.end(), net->input);
  std::vector<int> counts(kBatch);
  for (const GroundTruth& ground_truth : ground_truths) {
    const std::array row = {ground_truth.x, ground_truth.y, ground_truth.width, ground_truth.height,
                            static_cast<float>(ground_truth.label)};
    std::copy(row.begin(), row.end(),
              net->truth + ground_truth.image * net->truths + 5 * counts[ground_truth.image]++);
  }
  net->train = 1;
  forward_network(net);
  return {net->layers[0].delta, net->layers[0].delta + kValues};
}

std::vector<float> our_gradients(const std::string& mask, const std::vector<float>& logits,
                                 const std::vector<GroundTruth>& ground_truths) {
  const Params params = PrototxtReader().parse_net(fmt::format(
      R"(force_backward: true
         input: "head" input_dim: [{}, {}, {}, {}] input: "label" input_dim: [1, 1, {}, 8]
         layer {{ name: "loss" type: "YoloLoss" bottom: ["head", "label"] yolo_param {{
           classes: {} anchor: [{}] ignore_thresh: 0.5 head {{ mask: [{}] stride: 1 }} }} }})",
      kBatch, kChannels, kRows, kColumns, ground_truths.size(), kClasses, kAnchors, mask));
  std::vector<float> rows;
  for (const GroundTruth& t : ground_truths) {
    rows.insert(rows.end(),
                {static_cast<float>(t.image), static_cast<float>(t.label + 1), 0, t.x - t.width / 2,
                 t.y - t.height / 2, t.x + t.width / 2, t.y + t.height / 2, 0});
  }
  const std::unique_ptr<Backend> device = open_cpu({});
  Model model(*device);
  Net& net = model.add(params, {.state = {Phase::kTrain}, .backward = true});
  model.allocate(0);
  net.write(net.find("head"), logits);
  net.write(net.find("label"), rows);
  net.forward();
  net.backward();
  return net.read_gradient(net.find("head")).values;
}

int compare() {
  double largest = 0;
  Index nonzero = 0;
  for (int seed = 0; seed < 8; ++seed) {
    std::vector<float> logits(kValues);
    for (Index i = 0; i < kValues; ++i) logits[i] = Random(seed).normal(i);
    const std::vector<GroundTruth> ground_truths = draw_truths(Random(seed));
    const std::string mask = seed % 2 == 0 ? "0,1,2" : "3,4,5";
    const std::vector<float> theirs = darknet_deltas(mask, logits, ground_truths);
    const std::vector<float> ours = our_gradients(mask, logits, ground_truths);
    for (Index i = 0; i < kValues; ++i) {
      const double difference = std::abs(theirs[i] + kBatch * ours[i]);
      largest = difference > largest || std::isnan(difference) ? difference : largest;
      nonzero += theirs[i] != 0 ? 1 : 0;
    }
  }
  fmt::print("{} deltas are not 0. The largest difference is {:.2g}\n", nonzero, largest);
  return nonzero > 0 && largest <= kTolerance ? 0 : 1;
}

}  // namespace
}  // namespace lungo

int main() {
  return lungo::compare();
}
