// The options that the layers' files define, and their reference.
#include <google/protobuf/descriptor.h>

#include <set>

#include "format/prototxt/schema.hpp"
#include "layer/layer_reference.hpp"
#include "layer/registry.hpp"
#include "support/testing.hpp"

namespace lungo::test {
namespace {

const google::protobuf::FieldDescriptor& field_of_layers(const std::string& name) {
  return *prototxt::message_type("LayerParameter").FindFieldByName(name);
}

void expect_meanings(const prototxt::MessageType& type, std::set<std::string>& seen) {
  if (!seen.emplace(type.name()).second) return;
  for (const prototxt::FieldSummary& field : prototxt::summarize_fields(type)) {
    EXPECT_TRUE(field.meaning.ends_with('.') && field.meaning.find('|') == std::string::npos)
        << "give " << type.name() << "." << field.name << " a sentence as its comment";
    if (field.message != nullptr) expect_meanings(*field.message, seen);
  }
}

TEST(LayerOptions, AllHaveAMeaning) {
  std::set<std::string> seen;
  for (const auto& entry : layer_registry()) {
    for (const std::string& option : entry.second.type.options)
      expect_meanings(*field_of_layers(option).message_type(), seen);
  }
  for (const char* nested : {"FillerParameter", "Head", "SaltPepperParameter"})
    EXPECT_TRUE(seen.contains(nested)) << nested;
}

TEST(LayerOptions, OfLungosOwnLayersKeepTheNamesAndNumbersThatWereReleased) {
  for (const auto& [field, message, number] :
       {std::tuple{"yolo_param", "YoloParameter", 7021},
        {"shortcut_param", "ShortcutParameter", 7022},
        {"anchor_targets_param", "AnchorTargetsParameter", 7031},
        {"roi_targets_param", "ROITargetsParameter", 7040}}) {
    EXPECT_EQ(field_of_layers(field).message_type()->name(), message);
    EXPECT_EQ(field_of_layers(field).number(), number);
  }
}

TEST(LayerOptions, AreShownWithTheMessagesInsideThem) {
  EXPECT_TRUE(mentions(
      layer_reference({"Scale", "YoloOutput"}),
      {"| `bias_term` | bool | false | Learns a bias of the same shape. |",
       "## Message FillerParameter", "| `std` | float | 1 | The standard deviation",
       "1 top, and no gradient. It exports to ONNX.", "## Message Head",
       "| Scaled-YOLOv4's: the bottom has been through a logistic already, a side is (2 v)^2"}));
}

}  // namespace
}  // namespace lungo::test
