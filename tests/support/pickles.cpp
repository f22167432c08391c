#include "support/pickles.hpp"

#include <algorithm>

namespace lungo::test::pickle {
namespace {

template <typename Number>
std::string bytes_of_number(Number value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

Code integers(const std::vector<Index>& values) {
  std::vector<Code> items(values.size());
  std::ranges::transform(values, items.begin(), integer);
  return tuple(items);
}

Code plain_conv(Index inputs, Index outputs, Index kernel, Index stride, bool has_bias) {
  return module("torch.nn.modules.conv.Conv2d",
                {{"in_channels", integer(inputs)},
                 {"out_channels", integer(outputs)},
                 {"kernel_size", integers({kernel, kernel})},
                 {"stride", integers({stride, stride})},
                 {"padding", integers({kernel / 2, kernel / 2})},
                 {"dilation", integers({1, 1})},
                 {"groups", integer(1)}},
                {},
                {{"weight", tensor({outputs, inputs, kernel, kernel})},
                 {"bias", has_bias ? tensor({outputs}) : "N"}});
}

// Fused, and by the module's name in the first releases.
Code conv(Index inputs, Index outputs, Index kernel = 1, Index stride = 1) {
  return module("ultralytics.nn.modules.Conv", {{"f", integer(-1)}},
                {{"conv", plain_conv(inputs, outputs, kernel, stride, true)},
                 {"act", module("torch.nn.modules.activation.ReLU6", {})}});
}

Code numbered(const std::vector<Code>& modules) {
  Entries children;
  for (const Code& each : modules) children.emplace_back(std::to_string(children.size()), each);
  return module("torch.nn.modules.container.Sequential", {}, children);
}

Code branches(Index outputs) {
  const Code branch = numbered({conv(4, 4), plain_conv(4, outputs, 1, 1, true)});
  return numbered({branch, branch});
}

}  // namespace

Code integer(Index value) {
  return "\x8a\x08" + bytes_of_number(value);
}

Code real(double value) {
  const std::string bytes = bytes_of_number(value);
  return "G" + std::string(bytes.rbegin(), bytes.rend());
}

Code text(const std::string& value) {
  return "X" + bytes_of_number(static_cast<std::uint32_t>(value.size())) + value;
}

Code tuple(const std::vector<Code>& items) {
  Code code = "(";
  for (const Code& item : items) code += item;
  return code + "t";
}

Code dict(const Entries& entries) {
  Code code = "}(";
  for (const auto& [key, value] : entries) code += text(key) + value;
  return code + "u";
}

Code call(const std::string& module, const std::string& name, const std::vector<Code>& arguments) {
  return "c" + module + "\n" + name + "\n" + tuple(arguments) + "R";
}

Code tensor(const std::vector<Index>& sizes, Index offset, std::vector<Index> strides) {
  for (auto axis = static_cast<int>(strides.size()); axis < std::ssize(sizes); ++axis)
    strides.push_back(Shape(sizes).count(axis + 1));
  const Code storage = tuple({text("storage"), "ctorch\nFloatStorage\n", text("0")}) + "Q";
  return call("torch._utils", "_rebuild_tensor_v2",
              {storage, integer(offset), integers(sizes), integers(strides)});
}

Code module(const std::string& type, Entries attributes, const Entries& children,
            const Entries& parameters) {
  attributes.insert(attributes.end(),
                    {{"_parameters", dict(parameters)}, {"_modules", dict(children)}});
  const std::size_t dot = type.rfind('.');
  return call(type.substr(0, dot), type.substr(dot + 1), {}) + dict(attributes) + "b";
}

Code small_yolo(const std::string& second) {
  const Code unit = module("ultralytics.nn.modules.block.Bottleneck", {{"add", "\x88"}},
                           {{"cv1", conv(2, 2, 3)}, {"cv2", conv(2, 2, 3)}});
  const Code stage = module(second, {{"f", integer(-1)}},
                            {{"cv1", conv(4, 4)}, {"cv2", conv(6, 4)}, {"m", numbered({unit})}});
  const Code head = module("ultralytics.nn.modules.head.Detect",
                           {{"f", integers({1, -1})},
                            {"nc", integer(2)},
                            {"reg_max", integer(1)},
                            {"stride", tensor({2}, 199, {200})}},
                           {{"cv2", branches(4)}, {"cv3", branches(2)}});
  return module(
      "ultralytics.nn.tasks.DetectionModel",
      {{"names", tuple({text("cat"), text("dog")})}, {"args", dict({{"imgsz", integer(16)}})}},
      {{"model", numbered({conv(3, 4, 3, 2), stage, conv(4, 4, 3, 2), head})}});
}

std::map<std::string, std::string> files_of(const Code& value) {
  std::string storage;
  for (int i = 1; i <= 400; ++i) storage += bytes_of_number(static_cast<float>(i) / 100);
  return {{"any/data.pkl", "\x80\x02" + value + "."}, {"any/data/0", storage}};
}

}  // namespace lungo::test::pickle
