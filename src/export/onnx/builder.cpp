#include "export/onnx/builder.hpp"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <bit>
#include <climits>

#include "lungo/error.hpp"
#include "lungo/version.hpp"

namespace lungo::deploy {
namespace {

static_assert(std::endian::native == std::endian::little, "ONNX's raw data is little-endian");

// That of the release which brought kOpset, so that runtimes as old as it read the file.
constexpr int kIrVersion = 8;

void describe(const Port& port, onnx::ValueInfoProto& info) {
  info.set_name(port.name);
  onnx::TypeProto::Tensor& tensor = *info.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(static_cast<int>(port.type));
  onnx::TensorShapeProto& shape = *tensor.mutable_shape();
  for (const auto& dim : port.dims) {
    if (const auto* size = std::get_if<Index>(&dim)) {
      shape.add_dim()->set_dim_value(*size);
    } else {
      shape.add_dim()->set_dim_param(std::get<std::string>(dim));
    }
  }
}

void describe(const Attribute& attribute, onnx::AttributeProto& message) {
  message.set_name(attribute.name);
  if (const auto* whole = std::get_if<Index>(&attribute.value)) {
    message.set_type(onnx::AttributeProto::INT);
    message.set_i(*whole);
  } else if (const auto* real = std::get_if<float>(&attribute.value)) {
    message.set_type(onnx::AttributeProto::FLOAT);
    message.set_f(*real);
  } else if (const auto* text = std::get_if<std::string>(&attribute.value)) {
    message.set_type(onnx::AttributeProto::STRING);
    message.set_s(*text);
  } else {
    message.set_type(onnx::AttributeProto::INTS);
    for (const Index value : std::get<Ints>(attribute.value)) message.add_ints(value);
  }
}

// A loop's counter and condition are scalars, and what it carries has any shape.
void describe_in_loop(const Wire& wire, Type type, onnx::ValueInfoProto& info) {
  describe({wire.name, {}, type}, info);
  if (type == Type::kFloat) info.mutable_type()->mutable_tensor_type()->clear_shape();
}

// With those of a loop's body.
void add_inputs_of(const onnx::NodeProto& node, std::set<std::string>& names) {
  names.insert(node.input().begin(), node.input().end());
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    for (const onnx::NodeProto& inner : attribute.g().node()) add_inputs_of(inner, names);
  }
}

template <typename List, typename Predicate>
void erase_where(List& list, Predicate is_unwanted) {
  list.erase(std::remove_if(list.begin(), list.end(), is_unwanted), list.end());
}

}  // namespace

FileBuilder::FileBuilder() : model_(std::make_unique<onnx::ModelProto>()) {}
FileBuilder::~FileBuilder() = default;

Wire FileBuilder::input(const Port& port) {
  describe(port, *model_->mutable_graph()->add_input());
  return {this, names_.take(port.name)};
}

void FileBuilder::output(const Wire& wire, const Port& port) {
  describe(port, *model_->mutable_graph()->add_output());
  onnx::NodeProto& node = *model_->mutable_graph()->add_node();
  node.set_op_type("Identity");
  node.set_name(port.name);
  node.add_input(wire.name);
  node.add_output(port.name);
}

Wire FileBuilder::constant(Type type, const Shape& shape, std::span<const std::byte> bytes) {
  onnx::TensorProto& tensor = *model_->mutable_graph()->add_initializer();
  tensor.set_name(names_.take(scope_ + "/constant"));
  tensor.set_data_type(static_cast<int>(type));
  for (const Index size : shape) tensor.add_dims(size);
  tensor.set_raw_data(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  return {this, tensor.name()};
}

Wire FileBuilder::floats(const Shape& shape, std::span<const float> values) {
  return constant(Type::kFloat, shape, std::as_bytes(values));
}

Wire FileBuilder::ints(const Shape& shape, std::span<const Index> values) {
  return constant(Type::kInt64, shape, std::as_bytes(values));
}

Wire FileBuilder::bytes(Type type, const Shape& shape, std::span<const std::uint8_t> values) {
  return constant(type, shape, std::as_bytes(values));
}

std::vector<Wire> FileBuilder::add(const std::string& type, const std::vector<Wire>& inputs,
                                   const std::vector<Attribute>& attributes, int outputs) {
  onnx::NodeProto& node = *model_->mutable_graph()->add_node();
  node.set_op_type(type);
  for (const Wire& wire : inputs) node.add_input(wire.name);
  for (const Attribute& attribute : attributes) describe(attribute, *node.add_attribute());
  std::vector<Wire> made;
  for (int i = 0; i < outputs; ++i) {
    made.push_back({this, names_.take(scope_ + "/" + type)});
    node.add_output(made.back().name);
  }
  node.set_name(made[0].name);
  return made;
}

std::vector<Wire> FileBuilder::loop(Index most, const std::vector<Wire>& carried,
                                    const std::function<Turn(const std::vector<Wire>&)>& turn) {
  onnx::GraphProto body;
  body.set_name(names_.take(scope_ + "/turn"));
  const auto take = [&](Type type) {
    Wire wire{this, names_.take(scope_ + "/carried")};
    describe_in_loop(wire, type, *body.add_input());
    return wire;
  };
  take(Type::kInt64);
  take(Type::kBool);
  std::vector<Wire> before(carried.size());
  for (Wire& wire : before) wire = take(Type::kFloat);

  // The turn's operators are added to the graph as any are, and then moved. Its constants stay.
  auto& nodes = *model_->mutable_graph()->mutable_node();
  const int first = nodes.size();
  const Turn after = turn(before);
  describe_in_loop(after.goes_on, Type::kBool, *body.add_output());
  for (const Wire& wire : after.carried) describe_in_loop(wire, Type::kFloat, *body.add_output());
  for (int i = first; i < nodes.size(); ++i) *body.add_node() = nodes[i];
  nodes.DeleteSubrange(first, nodes.size() - first);

  const std::byte yes{1};
  std::vector<Wire> inputs = {index(most), constant(Type::kBool, {}, {&yes, 1})};
  inputs.insert(inputs.end(), carried.begin(), carried.end());
  std::vector<Wire> made = add("Loop", inputs, {}, static_cast<int>(carried.size()));
  onnx::AttributeProto& attribute = *nodes.rbegin()->add_attribute();
  attribute.set_name("body");
  attribute.set_type(onnx::AttributeProto::GRAPH);
  *attribute.mutable_g() = std::move(body);
  return made;
}

void FileBuilder::drop_what_is_unused() {
  onnx::GraphProto& graph = *model_->mutable_graph();
  std::set<std::string> used;
  for (const onnx::ValueInfoProto& port : graph.output()) used.insert(port.name());
  const auto is_unused = [&](const onnx::NodeProto& node) {
    return std::none_of(node.output().begin(), node.output().end(),
                        [&](const std::string& name) { return used.contains(name); });
  };
  for (auto node = graph.node().rbegin(); node != graph.node().rend(); ++node) {
    if (!is_unused(*node)) add_inputs_of(*node, used);
  }
  erase_where(*graph.mutable_node(), is_unused);
  erase_where(*graph.mutable_initializer(),
              [&](const onnx::TensorProto& tensor) { return !used.contains(tensor.name()); });
}

std::string FileBuilder::finish(const std::string& name,
                                const std::map<std::string, std::string>& notes) {
  drop_what_is_unused();
  model_->mutable_graph()->set_name(name.empty() ? "net" : name);
  model_->set_ir_version(kIrVersion);
  model_->add_opset_import()->set_version(kOpset);
  model_->set_producer_name("Lungo");
  model_->set_producer_version(LUNGO_VERSION);
  for (const auto& [key, text] : notes) {
    onnx::StringStringEntryProto& entry = *model_->add_metadata_props();
    entry.set_key(key);
    entry.set_value(text);
  }
  if (model_->ByteSizeLong() > INT_MAX) {
    throw Error("the net's weights are over 2 GiB, which is the most that an ONNX file holds",
                "export a part of the net with `--blobs`");
  }
  return model_->SerializeAsString();
}

}  // namespace lungo::deploy
