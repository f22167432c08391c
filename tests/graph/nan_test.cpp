// No fusion or maximum turns NaN into a number.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "support/nets.hpp"
#include "verify/trial.hpp"

namespace lungo::test {
namespace {

// Where `y` is NaN, if one value of the input is.
std::vector<bool> nans_of(const std::string& layers, Backend& device, Index place) {
  verify::Trial trial({{verify::normal({2, 32, 12, 12})}, layers, Phase::kTest}, device,
                      device.options().optimize, 1);
  std::vector<float> x = trial.given().at("x0").values;
  x[place] = NAN;
  trial.set("x0", x);
  const verify::Arrays outputs = trial.forward();
  std::vector<bool> nans;
  for (const float value : outputs.at("y").values) nans.push_back(std::isnan(value));
  return nans;
}

TEST(NotANumber, PassesEveryFusedRelu) {
  const auto plain = open_test_device(false);
  const auto tuned = open_test_device();
  const auto in_bf16 = open_cpu({.bf16 = true, .emulate_bf16 = true});
  const auto on_amx = open_cpu({.bf16 = true, .emulate_amx = true});
  const std::string norm = "layer { type: 'BatchNorm' bottom: 'y' top: 'y' }";
  const std::string sum = "layer { type: 'Eltwise' bottom: ['y', 'x0'] top: 'y' }";
  for (const int group : {1, 2, 32}) {
    for (const int kernel : {1, 3}) {
      for (const std::string& between : {std::string(), norm, sum}) {
        const std::string layers = fmt::format(
            "layer {{ name: 'conv' type: 'Convolution' bottom: 'x0' top: 'y' convolution_param {{ "
            "num_output: 32 group: {} kernel_size: {} pad: {} }} }} {}"
            "layer {{ type: 'ReLU' bottom: 'y' top: 'y' }}",
            group, kernel, kernel / 2, between);
        const std::vector<bool> expected = nans_of(layers, *plain, 65);
        ASSERT_EQ(std::ranges::count(expected, true), 32 / group * kernel * kernel);
        for (Backend* device : {tuned.get(), in_bf16.get(), on_amx.get()}) {
          // Winograd may spread it over its tile.
          EXPECT_TRUE(std::ranges::equal(expected, nans_of(layers, *device, 65), std::less_equal()))
              << device->description() << layers;
        }
      }
    }
  }
}

TEST(NotANumber, WinsAMaxPoolingFromAnyPlaceOfTheWindow) {
  const std::string pooling =
      "layer { type: 'Pooling' bottom: 'x0' top: 'y' pooling_param { kernel_size: 2 stride: 2 } }";
  for (const bool optimize : {false, true}) {
    for (const Index place : {0, 1, 12, 13}) {
      const std::vector<bool> nans = nans_of(pooling, *open_test_device(optimize), place);
      EXPECT_TRUE(nans.at(0));
      EXPECT_EQ(std::ranges::count(nans, true), 1);
    }
  }
}

TEST(NotANumber, WinsAnRoiPooling) {
  const TestNet net(
      "layer { type: 'Input' top: ['x', 'rois'] input_param { shape { dim: [1, 1, 1, 3] }"
      "  shape { dim: [1, 5] } } }"
      "layer { type: 'ROIPooling' bottom: ['x', 'rois'] top: 'y'"
      "  roi_pooling_param { pooled_h: 1 pooled_w: 1 } }");
  net.write("x", {1, NAN, 2});
  net.write("rois", {0, 0, 0, 2, 0});
  net->forward();
  EXPECT_TRUE(std::isnan(net.read("y").at(0)));
}

}  // namespace
}  // namespace lungo::test
