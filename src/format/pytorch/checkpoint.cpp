#include "format/pytorch/checkpoint.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/files.hpp"
#include "base/full_library.hpp"
#include "base/text.hpp"
#include "format/long_messages.hpp"
#include "format/pytorch/state_dict.hpp"

namespace lungo::pytorch {
namespace {

bool is_tensor(const Pickled* value) {
  return value != nullptr && value->callee().starts_with("torch._utils._rebuild_");
}

// A module or a `state_dict`, from where training scripts keep theirs, by preference. Or null.
const Pickled* content_of(const Pickled* value, int depth = 0) {
  if (value == nullptr || (value->entries.empty() && value->find("_modules") != nullptr))
    return value;
  for (const char* key : {"ema", "model", "state_dict", "model_state_dict"}) {
    if (const Pickled* inner = depth < 2 ? content_of(value->find(key), depth + 1) : nullptr)
      return inner;
  }
  return std::ranges::any_of(value->entries, is_tensor, &Pickled::Entry::value) ? value : nullptr;
}

std::string pickle_in(const Archive& archive, const std::string& path) {
  if (archive.has("constants.pkl")) {
    throw Error(fmt::format("`{}` is a TorchScript program, not a checkpoint", path),
                "give the .pt that it was exported from");
  }
  if (archive.has("byteorder") && archive.read("byteorder", 16) != "little") {
    throw Error(fmt::format("`{}` was saved on a big-endian machine", path),
                "load it and save it again on this one");
  }
  return archive.read("data.pkl", Pickle::kMostBytes);
}

}  // namespace

// Tensors may share or repeat their values, so the budget is of all that are made.
class Checkpoint::TensorReader {
 public:
  explicit TensorReader(const Checkpoint& file)
      : file_(file), values_left_(kValuesForByte * file.archive_->bytes() + kSpareValues) {}

  std::optional<StoredBlob> read(const Pickled* value, const std::string& name) {
    if (value != nullptr && value->callee().starts_with("torch._utils._rebuild_parameter"))
      value = value->items.empty() ? nullptr : value->items[0];
    if (!is_tensor(value)) return {};
    name_ = name;
    // Its storage, offset, sizes and strides. The storage has a tag, a type and a key.
    const std::vector<const Pickled*>& parts = value->items;
    if (value->callee() != "torch._utils._rebuild_tensor_v2") {
      throw fault("is quantised, sparse or of 8-bit floats",
                  "save the model in half or single precision");
    }
    if (parts.size() < 4 || parts[0]->items.size() < 3) throw damaged();
    const std::vector<float>* storage =
        floats_of(parts[0]->items[1]->text, parts[0]->items[2]->text);
    if (storage == nullptr) return {};
    return gather(*storage, parts[1]->integer, integers_in(*parts[2]), integers_in(*parts[3]));
  }

 private:
  static constexpr Index kValuesForByte = 4;
  static constexpr Index kSpareValues = Index{1} << 22;
  static constexpr std::size_t kMostAxes = 8;
  static constexpr std::size_t kLongestKey = 256;

  const std::vector<float>* floats_of(const std::string& type, const std::string& key) {
    static const std::map<std::string, std::string> kTypes = {{"torch.FloatStorage", "F32"},
                                                              {"torch.DoubleStorage", "F64"},
                                                              {"torch.HalfStorage", "F16"},
                                                              {"torch.BFloat16Storage", "BF16"}};
    if (!kTypes.contains(type)) return nullptr;
    if (key.size() > kLongestKey) throw damaged();
    const auto [entry, is_new] = storages_.try_emplace({type, key});
    std::vector<float>& storage = entry->second;
    if (is_new) {
      const FloatType& floats = *float_type(kTypes.at(type));
      storage = floats.read(file_.archive_->read("data/" + key, values_left_ * floats.bytes));
      spend(std::ssize(storage));
    }
    return &storage;
  }

  std::vector<Index> integers_in(const Pickled& tuple) const {
    if (tuple.items.size() > kMostAxes) throw damaged();
    std::vector<Index> values;
    for (const Pickled* item : tuple.items) values.push_back(item->integer);
    return values;
  }

  StoredBlob gather(const std::vector<float>& storage, Index offset,
                    const std::vector<Index>& sizes, const std::vector<Index>& strides) {
    constexpr Index kLargest = Index{1} << 29;
    const auto is_wild = [](Index value) { return value < 0 || value > kLargest; };
    if (sizes.size() != strides.size() || is_wild(offset) || std::ranges::any_of(sizes, is_wild) ||
        std::ranges::any_of(strides, is_wild))
      throw damaged();
    Index count = 1;
    Index last = offset;
    for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
      if (is_wild(count *= std::max<Index>(sizes[axis], 1))) throw damaged();
      last += (sizes[axis] - 1) * strides[axis];
    }
    StoredBlob blob{Shape(sizes)};
    if (blob.shape.count() == 0) return blob;
    if (last >= std::ssize(storage)) throw damaged();
    spend(count);
    blob.values.reserve(count);
    std::vector<Index> place(sizes.size());
    for (Index at = offset; std::ssize(blob.values) < count;) {
      blob.values.push_back(storage[at]);
      for (Index axis = std::ssize(sizes) - 1; axis >= 0; --axis) {
        at += strides[axis];
        if (++place[axis] < sizes[axis]) break;
        at -= sizes[axis] * strides[axis];
        place[axis] = 0;
      }
    }
    return blob;
  }

  void spend(Index values) {
    if ((values_left_ -= values) >= 0) return;
    throw fault("brings the weights to many times the size of the file",
                "give the file as `torch.save` wrote it, with the model alone");
  }

  Error fault(std::string_view what, const char* help) const {
    return Error(fmt::format("in `{}`, tensor `{}` {}", file_.path_, visible(name_), what), help);
  }
  Error damaged() const { return fault("does not fit its storage", "save the file again"); }

  const Checkpoint& file_;
  Index values_left_;
  std::string name_;
  std::map<std::pair<std::string, std::string>, std::vector<float>> storages_;  // By type and key.
};

bool counts_from_zero(const StoredBlob& blob) {
  float next = 0;
  return std::ranges::all_of(blob.values, [&](float value) { return value == next++; });
}

bool starts_like_checkpoint(std::string_view bytes) {
  return bytes.starts_with("PK\x03\x04");
}

bool is_checkpoint(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) && starts_like_checkpoint(peek_file(path));
}

void refuse_missing_checkpoint(const std::string& path) {
  if (std::error_code ignored; !path.ends_with(".pt") || std::filesystem::exists(path, ignored))
    return;
  throw Error(fmt::format("checkpoint `{}` does not exist", path),
              "correct the path; Lungo does not download Ultralytics' checkpoints, which are among "
              "the releases of github.com/ultralytics/assets");
}

Checkpoint::Checkpoint(const std::string& path)
    : Checkpoint(read_file(path, "checkpoint", kMostMessageBytes), path) {}

Checkpoint::Checkpoint(std::string bytes, std::string path)
    : path_(std::move(path)),
      archive_(LUNGO_FULL(open_archive, "read a PyTorch checkpoint")(std::move(bytes), path_)),
      pickle_(pickle_in(*archive_, path_), path_),
      content_(content_of(&pickle_.root())),
      model_(Module::root(content_, path_)) {}

std::optional<StoredBlob> Checkpoint::blob_of(const Pickled* value, const std::string& name) const {
  return TensorReader(*this).read(value, name);
}

StoredWeights Checkpoint::weights() const {
  constexpr std::size_t kLongestName = 1024;
  StateDict state(path_);
  TensorReader reader(*this);
  const auto add_all = [&](const std::string& prefix, const std::vector<Pickled::Entry>& tensors) {
    for (const auto& [key, value] : tensors) {
      std::string name = prefix + key->text.substr(0, kLongestName);
      std::optional<StoredBlob> tensor = reader.read(value, name);
      // Ultralytics' `YOLO` wraps the model that holds the layers, whose `dfl` only numbers bins.
      if (name.starts_with("model.model.")) name.erase(0, name.find('.') + 1);
      if (name.ends_with(".dfl.conv.weight") && tensor && counts_from_zero(*tensor)) continue;
      state.add(name, std::move(tensor));
    }
  };
  if (!model_ && content_ != nullptr) add_all("", content_->entries);
  for (std::vector<Module> waiting = model_ ? std::vector{*model_} : std::vector<Module>{};
       !waiting.empty();) {
    const Module module = std::move(waiting.back());
    waiting.pop_back();
    add_all(module.name().empty() ? "" : module.name() + ".", module.tensors());
    if (module.type().find("BatchNorm") != std::string::npos && module.attribute("eps") != nullptr)
      state.set_epsilon(module.name(), static_cast<float>(module.real("eps")));
    for (Module& child : module.children()) waiting.push_back(std::move(child));
  }
  StoredWeights weights = std::move(state).weights();
  if (!weights.layers.empty()) return weights;
  throw Error(fmt::format("`{}` has no model and no `state_dict` where Lungo looks", path_),
              "save either alone, or under the key `model` or `state_dict`");
}

}  // namespace lungo::pytorch
