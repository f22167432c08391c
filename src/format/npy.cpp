#include "format/npy.hpp"

#include <fmt/format.h>

#include <bit>
#include <charconv>
#include <optional>

#include "base/files.hpp"
#include "base/text.hpp"
#include "format/half.hpp"

namespace lungo {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr Index kMaxBytes = Index{16} << 30;

// The header is a Python dict. This is what follows `'key':` in it.
std::string_view after_key(std::string_view header, const std::string& key) {
  const std::size_t at = header.find("'" + key + "':");
  return at == std::string_view::npos ? "" : trimmed(header.substr(at + key.size() + 3));
}

std::optional<std::vector<Index>> dims_in(std::string_view tuple) {
  if (!tuple.starts_with('(') || tuple.find(')') == std::string_view::npos) return std::nullopt;
  std::vector<Index> dims;
  for (const std::string& word : split_list(tuple.substr(1, tuple.find(')') - 1))) {
    if (std::from_chars(word.data(), word.data() + word.size(), dims.emplace_back()).ec !=
        std::errc())
      return std::nullopt;
  }
  return dims;
}

// NumPy's description of a value, such as "<f4".
struct NpyType {
  bool big_endian;
  char kind;
  int bytes;

  bool is_known() const {
    return std::string_view("fiub").find(kind) != std::string_view::npos &&
           bytes >= (kind == 'f' ? 2 : 1) && bytes <= 8 &&
           std::has_single_bit(static_cast<unsigned>(bytes));
  }

  float read(const char* value) const {
    std::uint64_t bits = 0;
    for (int i = 0; i < bytes; ++i)
      bits = bits << 8 | static_cast<unsigned char>(value[big_endian ? i : bytes - 1 - i]);
    const int unused = 64 - 8 * bytes;
    if (kind == 'i') return static_cast<float>(static_cast<std::int64_t>(bits << unused) >> unused);
    if (kind != 'f') return static_cast<float>(bits);
    if (bytes == 8) return static_cast<float>(std::bit_cast<double>(bits));
    return bytes == 4 ? std::bit_cast<float>(static_cast<std::uint32_t>(bits))
                      : static_cast<float>(Half{static_cast<std::uint16_t>(bits)});
  }
};

Index fortran_index(Index index, const Shape& shape) {
  Index result = 0;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    result += index % shape[axis] * shape.count(0, axis);
    index /= shape[axis];
  }
  return result;
}

}  // namespace

StoredBlob read_npy(const std::string& path) {
  const std::string bytes = read_file(path, "array", kMaxBytes);
  const auto fault = [&](const std::string& what) {
    return Error(fmt::format("`{}` {}", path, what), "save one array of numbers with `numpy.save`");
  };
  if (bytes.size() < 12 || !bytes.starts_with(kMagic)) {
    throw fault(bytes.starts_with("PK") ? "is an .npz archive" : "is not a .npy file");
  }
  const int length_bytes = bytes[6] == 1 ? 2 : 4;
  const auto header_bytes =
      static_cast<std::size_t>(NpyType{false, 'u', length_bytes}.read(&bytes[8]));
  const std::string_view header = std::string_view(bytes).substr(8 + length_bytes, header_bytes);
  const std::string_view type = after_key(header, "descr");
  const std::optional<std::vector<Index>> dims = dims_in(after_key(header, "shape"));
  if (header.size() < header_bytes || !dims || type.size() < 5) throw fault("has a damaged header");
  const NpyType number{type[1] == '>', type[2], type[3] - '0'};
  if (type[4] != '\'' || !number.is_known()) throw fault("holds something other than real numbers");

  StoredBlob array{Shape(*dims)};
  const std::string_view values = std::string_view(bytes).substr(8 + length_bytes + header_bytes);
  if (std::ssize(values) < array.shape.count() * number.bytes) throw fault("is cut short");
  const bool fortran = after_key(header, "fortran_order").starts_with("True");
  array.values.resize(array.shape.count());
  for (Index i = 0; i < array.shape.count(); ++i) {
    array.values[i] =
        number.read(&values[(fortran ? fortran_index(i, array.shape) : i) * number.bytes]);
  }
  return array;
}

void write_npy(const std::string& path, const Shape& shape, const std::vector<float>& values) {
  static_assert(std::endian::native == std::endian::little);
  constexpr const char* kOwnEnding = " ), }";  // NumPy writes no space before the bracket.
  std::string header = "{'descr': '<f4', 'fortran_order': False, 'shape': (";
  header += fmt::format("{}{}{}", fmt::join(shape, ", "), shape.rank() > 0 ? "," : "", kOwnEnding);
  constexpr Index kPrefixBytes = 10;
  header.resize(divide_up(kPrefixBytes + std::ssize(header) + 1, 64) * 64 - kPrefixBytes - 1, ' ');
  header += '\n';

  std::string bytes(kMagic);
  bytes += {1, 0, static_cast<char>(header.size() & 0xFF), static_cast<char>(header.size() >> 8)};
  bytes += header;
  if (!values.empty())
    bytes.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float));
  write_file(path, bytes, Replaces::output_marked(kOwnEnding));
}

}  // namespace lungo
