#include "base/checksum.hpp"

#include <zlib.h>

#include "base/files.hpp"

namespace lungo {
namespace {

std::uint32_t add_bytes(const void* bytes, std::size_t count, std::uint32_t before) {
  return count == 0 ? before : crc32_z(before, static_cast<const Bytef*>(bytes), count);
}

}  // namespace

std::uint32_t checksum(std::span<const float> values, std::uint32_t before) {
  return add_bytes(values.data(), values.size_bytes(), before);
}

std::uint32_t checksum(std::string_view bytes, std::uint32_t before) {
  return add_bytes(bytes.data(), bytes.size(), before);
}

std::uint32_t checksum_of_file(const std::string& path, std::string_view what) {
  std::uint32_t sum = 0;
  read_in_chunks(path, what, [&](std::string_view chunk) {
    sum = add_bytes(chunk.data(), chunk.size(), sum);
    return true;
  });
  return sum;
}

}  // namespace lungo
