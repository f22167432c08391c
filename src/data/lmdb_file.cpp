#include "data/lmdb_file.hpp"

#include <lmdb.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <span>

namespace lungo::lmdb {
namespace {

struct PageHeader {
  std::uint64_t number;
  std::uint16_t unused;
  std::uint16_t flags;
  std::uint16_t offsets_end;  // The nodes' offsets follow the header...
  std::uint16_t nodes_start;  // ...and the nodes fill the page from here on.

  // An overflow page has this in place of those two.
  std::uint64_t overflow_pages() const { return offsets_end | std::uint64_t{nodes_start} << 16; }
  bool is(std::uint64_t page, std::uint16_t type) const {
    constexpr std::uint16_t kTypeBits = 0x6f;
    return number == page && (flags & kTypeBits) == type;
  }
};
enum PageType : std::uint16_t { kBranchPage = 1, kLeafPage = 2, kOverflowPage = 4, kMetaPage = 8 };

struct MetaPage {
  PageHeader header;
  std::uint32_t magic;
  std::uint32_t version;
  std::uint64_t address;
  std::uint64_t map_bytes;
  Meta meta;

  bool is_valid(std::uint64_t page) const {
    return header.is(page, kMetaPage) && magic == 0xBEEFC0DE && version == 1;
  }
};

// The key follows. In a leaf, so does the value, or the number of its first overflow page.
struct NodeHeader {
  std::uint32_t value_bytes;
  std::uint16_t flags;
  std::uint16_t key_bytes;

  // A branch has this in place of the first two.
  std::uint64_t child() const { return value_bytes | std::uint64_t{flags} << 32; }
};
enum NodeType : std::uint16_t { kOverflowNode = 1, kTableNode = 2 };

void require_intact(bool holds) {
  if (!holds) throw Fault(Fault::Kind::kDamaged);
}

std::string_view part_of(std::string_view bytes, std::uint64_t start, std::uint64_t count) {
  require_intact(start <= bytes.size() && count <= bytes.size() - start);
  return bytes.substr(start, count);
}

template <typename T>
T field_at(std::string_view bytes, std::uint64_t start = 0) {
  T value;
  std::memcpy(&value, part_of(bytes, start, sizeof value).data(), sizeof value);
  return value;
}

std::uint64_t node_bytes(const NodeHeader& node, bool in_leaf) {
  std::uint64_t bytes = sizeof node + node.key_bytes;
  if (in_leaf) bytes += node.flags == kOverflowNode ? sizeof(std::uint64_t) : node.value_bytes;
  return bytes + bytes % 2;
}

// Each value of the tree is a count, and then the numbers of that many pages.
std::uint64_t free_pages_from(std::uint64_t first, std::string_view file, const Meta& meta) {
  std::uint64_t found = 0;
  Cursor cursor(file, meta, meta.free_pages);
  for (std::uint64_t entry = 0; entry < meta.free_pages.entries; ++entry) {
    const std::string_view list = cursor.next().value;
    const auto count = field_at<std::uint64_t>(list);
    for (std::uint64_t i = 1; i <= count; ++i)
      found += field_at<std::uint64_t>(list, i * sizeof count) >= first ? 1 : 0;
  }
  return found;
}

}  // namespace

Meta read_meta(std::string_view file_start) {
  if (file_start.size() < sizeof(MetaPage)) throw Fault(Fault::Kind::kNotLmdb);
  const auto first = field_at<MetaPage>(file_start);
  if (!first.is_valid(0)) throw Fault(Fault::Kind::kNotLmdb);
  const std::uint64_t page_bytes = first.meta.page_bytes();
  require_intact(std::has_single_bit(page_bytes) && page_bytes >= sizeof(MetaPage) &&
                 2 * page_bytes <= kMostMetaBytes);
  if (file_start.size() < 2 * page_bytes) throw Fault(Fault::Kind::kNotLmdb);
  const auto second = field_at<MetaPage>(file_start, page_bytes);
  require_intact(second.is_valid(1) && second.meta.page_bytes() == page_bytes);

  // Transactions write the two in turn. With a wrong number, the older records would be read.
  const bool second_is_newer = second.meta.transaction > first.meta.transaction;
  const Meta& newer = second_is_newer ? second.meta : first.meta;
  const Meta& older = second_is_newer ? first.meta : second.meta;
  require_intact(newer.transaction == 0 || (newer.transaction == older.transaction + 1 &&
                                            newer.transaction % 2 == (second_is_newer ? 1 : 0)));
  require_intact(newer.last_page > 0 &&
                 newer.last_page < std::numeric_limits<Index>::max() / page_bytes);
  return newer;
}

void require_whole(std::string_view file, const Meta& meta) {
  const std::uint64_t pages = file.size() / meta.page_bytes();
  // LMDB never writes a page that one transaction takes and frees again.
  if (pages <= meta.last_page) {
    try {
      require_intact(free_pages_from(pages, file, meta) == meta.last_page + 1 - pages);
    } catch (const Fault&) {
      throw Fault(Fault::Kind::kTruncated);
    }
  }
  const Tree& tree = meta.records;
  if ((tree.flags & MDB_DUPSORT) != 0) throw Fault(Fault::Kind::kDuplicateKeys);
  // Readers size their tables by the count.
  require_intact(tree.leaf_pages <= pages && tree.leaf_pages <= tree.entries &&
                 tree.entries <= tree.leaf_pages * (meta.page_bytes() / sizeof(NodeHeader)));
}

Cursor::Cursor(std::string_view file, const Meta& meta, const Tree& tree)
    : file_(file), page_bytes_(meta.page_bytes()), tree_(tree) {}

Record Cursor::next() {
  const auto is_finished = [](const Level& level) { return level.next == level.nodes; };
  if (passed_ == 0) enter(tree_.root);
  while (!path_.empty() && is_finished(path_.back())) path_.pop_back();
  require_intact(!path_.empty());
  while (path_.size() < tree_.depth) enter(field_at<NodeHeader>(take_node()).child());

  const std::string_view bytes = take_node();
  const auto node = field_at<NodeHeader>(bytes);
  if (node.flags == kTableNode) throw Fault(Fault::Kind::kNamedTables);
  require_intact(node.flags == 0 || node.flags == kOverflowNode);
  const std::string_view key = part_of(bytes, sizeof node, node.key_bytes);
  const std::string_view rest = bytes.substr(sizeof node + key.size());

  // This finds a branch that points at another sound page.
  const bool has_byte_order = (tree_.flags & (MDB_REVERSEKEY | MDB_INTEGERKEY)) == 0;
  require_intact(passed_ == 0 || (has_byte_order ? last_key_ < key : last_key_ != key));
  last_key_ = key;
  if (++passed_ == tree_.entries) require_intact(std::ranges::all_of(path_, is_finished));

  if (node.flags == 0) return {key, part_of(rest, 0, node.value_bytes)};
  return {key,
          part_of(from_page(field_at<std::uint64_t>(rest)), sizeof(PageHeader), node.value_bytes)};
}

void Cursor::check_value(std::string_view value) const {
  // In a leaf, it is the offsets that follow the header.
  const std::uint64_t start = value.data() - file_.data() - sizeof(PageHeader);
  if (start % page_bytes_ != 0) return;
  const auto header = field_at<PageHeader>(file_, start);
  require_intact(header.is(start / page_bytes_, kOverflowPage) &&
                 sizeof header + value.size() <= header.overflow_pages() * page_bytes_);
}

std::string_view Cursor::from_page(std::uint64_t number) const {
  require_intact(number < file_.size() / page_bytes_);
  return file_.substr(number * page_bytes_);
}

void Cursor::enter(std::uint64_t number) {
  constexpr std::size_t kMostLevels = 32;
  require_intact(path_.size() < tree_.depth && tree_.depth <= kMostLevels);
  const bool is_leaf = path_.size() + 1 == tree_.depth;
  const std::string_view page = from_page(number).substr(0, page_bytes_);
  const auto header = field_at<PageHeader>(page);
  require_intact(header.is(number, is_leaf ? kLeafPage : kBranchPage) &&
                 header.offsets_end >= sizeof header + sizeof(std::uint16_t) &&
                 header.offsets_end <= header.nodes_start && header.nodes_start < page.size());

  // LMDB leaves no gap between nodes, so a wrong offset or size shows as one.
  offsets_.resize((header.offsets_end - sizeof header) / sizeof(std::uint16_t));
  std::memcpy(offsets_.data(), page.data() + sizeof header, std::span(offsets_).size_bytes());
  std::ranges::sort(offsets_);
  std::uint64_t end = header.nodes_start;
  for (const std::uint16_t offset : offsets_) {
    require_intact(offset == end);
    end += node_bytes(field_at<NodeHeader>(page, offset), is_leaf);
  }
  require_intact(end == page.size());
  path_.push_back({page, offsets_.size()});
}

// From the start of the deepest page's next node to the end of that page.
std::string_view Cursor::take_node() {
  Level& level = path_.back();
  const std::size_t at = sizeof(PageHeader) + level.next++ * sizeof(std::uint16_t);
  return level.page.substr(field_at<std::uint16_t>(level.page, at));
}

}  // namespace lungo::lmdb
