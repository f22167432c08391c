#include "support/nets.hpp"

#include "device/gpu.hpp"
#include "format/prototxt.hpp"
#include "support/stand_in.hpp"

namespace lungo::test {

std::unique_ptr<Backend> open_test_device(bool optimize) {
  const DeviceOptions options{.optimize = optimize};
  return stand_in_gpu() != nullptr ? open_gpu(0, options) : open_cpu(options);
}

TestNet::TestNet(const std::string& prototxt, const NetOptions& options, std::uint64_t seed)
    : device_(open_test_device(options.optimize)), model_(*device_) {
  model_.add(PrototxtReader().parse_net(prototxt), options);
  model_.allocate(seed);
}

std::vector<float> TestNet::read(const std::string& blob) const {
  return net().read(net().find(blob)).values;
}

void TestNet::write(const std::string& blob, const std::vector<float>& values) const {
  net().write(net().graph().inputs.at(blob), values);
}

std::vector<float> TestNet::weight_gradient(const std::string& layer, int index) const {
  for (const LayerWeights& known : net().graph().layers) {
    if (known.name != layer) continue;
    const Tensor gradient = weights().gradient(known.weights.at(index));
    return gradient ? device_->to_host(gradient.data, gradient.count()) : std::vector<float>{};
  }
  throw std::out_of_range("no layer " + layer);
}

std::string node_types(const Net& net) {
  std::string types;
  for (const Node& node : net.graph().nodes) types += (types.empty() ? "" : " ") + node.type;
  return types;
}

testing::AssertionResult within(const verify::Difference& difference, double tolerance) {
  if (difference.error > tolerance) {
    return testing::AssertionFailure() << difference.where << " (" << difference.error << " off)";
  }
  if (difference.compared == 0) return testing::AssertionFailure() << "nothing was compared";
  return testing::AssertionSuccess();
}

}  // namespace lungo::test
