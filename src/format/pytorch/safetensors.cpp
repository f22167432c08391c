#include "format/pytorch/safetensors.hpp"

#include <fmt/core.h>

#include <cstring>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "base/units.hpp"
#include "format/pytorch/state_dict.hpp"

namespace lungo {
namespace {

using Json = nlohmann::json;

constexpr std::size_t kLengthBytes = 8;
constexpr std::uint64_t kMostHeaderBytes = 100'000'000;  // The format's own limit.

std::uint64_t header_length(std::string_view bytes) {
  std::uint64_t length = 0;
  std::memcpy(&length, bytes.data(), sizeof length);
  return length;
}

Error cut_short(const std::string& path, std::string_view bytes) {
  return Error(fmt::format("`{}` is cut short at {}", path, format_bytes(std::ssize(bytes))),
               "copy or download the file again");
}

pytorch::StateDict state_dict_in(std::string_view bytes, const std::string& path) {
  if (header_length(bytes) > bytes.size() - kLengthBytes) throw cut_short(path, bytes);
  const Json header = Json::parse(bytes.substr(kLengthBytes, header_length(bytes)));
  const std::string_view data = bytes.substr(kLengthBytes + header_length(bytes));
  pytorch::StateDict state(path);
  for (const auto& entry : header.items()) {
    if (entry.key() == "__metadata__") continue;
    const Json& tensor = entry.value();
    const pytorch::FloatType* type = pytorch::float_type(tensor.at("dtype").get<std::string>());
    if (type == nullptr) {
      state.add(entry.key(), std::nullopt);
      continue;
    }
    const Shape shape(tensor.at("shape").get<std::vector<Index>>());
    const auto first = tensor.at("data_offsets").at(0).get<Index>();
    const auto end = tensor.at("data_offsets").at(1).get<Index>();
    if (first < 0 || end < first || end - first != shape.count() * type->bytes) {
      throw Error(fmt::format("in `{}`, tensor `{}` does not have the bytes of its shape, {}", path,
                              visible(entry.key()), shape.str()),
                  "save the file again");
    }
    if (end > std::ssize(data)) throw cut_short(path, bytes);
    state.add(entry.key(), StoredBlob{shape, type->read(data.substr(first, end - first))});
  }
  return state;
}

}  // namespace

bool starts_like_safetensors(std::string_view bytes) {
  return bytes.size() > kLengthBytes && bytes[kLengthBytes] == '{' &&
         header_length(bytes) <= kMostHeaderBytes;
}

StoredWeights parse_safetensors(std::string_view bytes, const std::string& path) {
  try {
    return state_dict_in(bytes, path).weights();
  } catch (const Json::exception& fault) {
    throw Error(fmt::format("the header of `{}` is damaged", path), "copy or save the file again")
        .with_note(visible(fault.what()));
  }
}

}  // namespace lungo
