// The default detector's backbone against what tests/peers/record_timm.py recorded.
#include "format/prototxt.hpp"
#include "support/json.hpp"
#include "support/nets.hpp"
#include "support/noise.hpp"
#include "support/stand_in.hpp"
#include "support/training.hpp"

namespace lungo::test {
namespace {

TEST(Timm, MobileNetV3HasItsNamesAndGivesItsMaps) {
  constexpr std::size_t kStep = 37;
  const Json record = Json::parse(contents(source_path("tests/layers/timm_mobilenetv3.json")));
  std::vector<std::string> maps;
  for (const auto& map : record.items()) maps.push_back(map.key());
  ASSERT_EQ(maps.size(), 3U);

  const std::unique_ptr<Backend> device = open_test_device();
  Model model(*device);
  model.add(PrototxtReader().parse_net(R"(
      import: "blocks/mobilenet_v3.prototxt"
      layer { name: "data" type: "Input" top: "data" input_param { shape { dim: [1, 3, 64, 64] } } }
      layer { name: "backbone" type: "MobileNetV3" bottom: "data" })"),
            {.state = {Phase::kTest}, .keep = maps});
  set_weights(model, peer_weights(model));
  model.allocate(1);
  Net& net = model.net();
  net.write(net.graph().inputs.at("data"), peer_noise(1, Index{3} * 64 * 64));
  net.forward();
  for (const std::string& map : maps) {
    const std::vector<float> values = net.read(net.find(map)).values;
    std::vector<double> samples;
    for (std::size_t i = 0; i < values.size(); i += kStep) samples.push_back(values[i]);
    EXPECT_TRUE(all_near(samples, record[map], 1e-3)) << map;
  }
}

}  // namespace
}  // namespace lungo::test
