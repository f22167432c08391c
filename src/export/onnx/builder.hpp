// Collects ONNX operators into a file. Nothing else sees ONNX's protobuf classes.
#pragma once

#include <map>

#include "export/unique_names.hpp"
#include "lungo/onnx.hpp"

namespace onnx {
class ModelProto;
}

namespace lungo::deploy {

/// The first with RoiAlign's two conventions.
constexpr int kOpset = 16;

/// An input or an output of the model. An axis of any size has a name.
struct Port {
  std::string name;
  std::vector<std::variant<Index, std::string>> dims;
  Type type = Type::kFloat;
};

class FileBuilder final : public Builder {
 public:
  FileBuilder();
  ~FileBuilder() override;

  /// What is added from now on is named after this.
  void enter(std::string scope) { scope_ = std::move(scope); }
  /// A name for an output, which nothing else will take.
  std::string reserve(const std::string& wish) { return names_.take(wish); }

  Wire input(const Port& port);
  void output(const Wire& wire, const Port& port);

  Wire floats(const Shape& shape, std::span<const float> values) override;
  Wire ints(const Shape& shape, std::span<const Index> values) override;
  Wire bytes(Type type, const Shape& shape, std::span<const std::uint8_t> values) override;
  std::vector<Wire> add(const std::string& type, const std::vector<Wire>& inputs,
                        const std::vector<Attribute>& attributes, int outputs) override;
  std::vector<Wire> loop(Index most, const std::vector<Wire>& carried,
                         const std::function<Turn(const std::vector<Wire>&)>& turn) override;

  /// The file, without what no output needs. Throws Error if it is too large for the format.
  std::string finish(const std::string& name, const std::map<std::string, std::string>& notes);

 private:
  Wire constant(Type type, const Shape& shape, std::span<const std::byte> bytes);
  void drop_what_is_unused();

  std::unique_ptr<onnx::ModelProto> model_;
  UniqueNames names_;
  std::string scope_;
};

}  // namespace lungo::deploy
