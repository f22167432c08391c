#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "base/units.hpp"
#include "device/alignment.hpp"
#include "plan/plan.hpp"

namespace lungo {
namespace {

// A buffer together with all that continue it.
struct Block {
  Index floats;
  int first_step;
  int last_step;
  Index offset = 0;

  Index end() const { return offset + floats; }
  bool meets(const Block& other) const {
    return first_step <= other.last_step && other.first_step <= last_step;
  }
};

// Largest first, each into the tightest gap between the blocks that live when it does.
void place_by_size(std::vector<Block*> blocks) {
  std::stable_sort(blocks.begin(), blocks.end(),
                   [](const Block* a, const Block* b) { return a->floats > b->floats; });
  std::vector<const Block*> placed;  // By offset.
  for (Block* block : blocks) {
    Index free_from = 0;
    std::optional<Index> tightest;
    for (const Block* other : placed) {
      if (!block->meets(*other)) continue;
      const Index gap = other->offset - free_from;
      if (gap >= block->floats && (!tightest || gap < *tightest)) {
        tightest = gap;
        block->offset = free_from;
      }
      free_from = std::max(free_from, other->end());
    }
    if (!tightest) block->offset = free_from;
    placed.insert(
        std::upper_bound(placed.begin(), placed.end(), block,
                         [](const Block* a, const Block* b) { return a->offset < b->offset; }),
        block);
  }
}

// In the order of the steps, each over a dead block of its own size. Looser, but not quadratic.
void place_in_order(std::vector<Block*> blocks) {
  std::stable_sort(blocks.begin(), blocks.end(),
                   [](const Block* a, const Block* b) { return a->first_step < b->first_step; });
  std::map<Index, std::multimap<int, Index>> offsets_by_size_and_death;
  Index end = 0;
  for (Block* block : blocks) {
    auto& offsets = offsets_by_size_and_death[block->floats];
    if (!offsets.empty() && offsets.begin()->first < block->first_step) {
      block->offset = offsets.extract(offsets.begin()).mapped();
    } else {
      block->offset = std::exchange(end, end + block->floats);
    }
    offsets.emplace(block->last_step, block->offset);
  }
}

}  // namespace

std::string largest_share(const Graph& graph, const Plan& plan, bool kept) {
  std::vector<Index> floats(graph.nodes.size());
  for (const Buffer& buffer : plan.buffers) {
    if (buffer.kept != kept || buffer.continues != kNoBuffer) continue;
    floats[plan.steps[buffer.first_step].node] += buffer.floats;
  }
  const auto most = std::ranges::max_element(floats);
  return fmt::format(" (most for layer `{}`: {})", graph.nodes[most - floats.begin()].name,
                     format_bytes(*most * kFloatBytes));
}

std::vector<Index> live_floats(const Plan& plan) {
  std::vector<Index> floats(plan.steps.size() + 1);
  for (const Buffer& buffer : plan.buffers) {
    if (buffer.kept) continue;
    floats[buffer.first_step + (buffer.continues == kNoBuffer ? 0 : 1)] += aligned(buffer.floats);
    floats[buffer.last_step + 1] -= aligned(buffer.floats);
  }
  std::partial_sum(floats.begin(), floats.end(), floats.begin());
  floats.pop_back();
  return floats;
}

void place_buffers(Plan& plan, bool reuse) {
  constexpr std::size_t kMostToPlaceBySize = 20000;
  std::vector<Block> blocks;
  std::vector<std::size_t> block_of(plan.buffers.size());
  for (std::size_t id = 0; id < plan.buffers.size(); ++id) {
    Buffer& buffer = plan.buffers[id];
    if (buffer.whole != kNoBuffer) continue;
    // Even an empty buffer gets an address of its own.
    const Index floats = aligned(std::max<Index>(buffer.floats, 1));
    if (buffer.kept) {
      buffer.offset = std::exchange(plan.kept_floats, plan.kept_floats + floats);
    } else if (buffer.continues != kNoBuffer) {
      Block& block = blocks[block_of[id] = block_of[buffer.continues]];
      block.floats = std::max(block.floats, floats);
      block.last_step = buffer.last_step;
    } else {
      block_of[id] = blocks.size();
      blocks.push_back({floats, reuse ? buffer.first_step : 0,
                        reuse ? buffer.last_step : static_cast<int>(plan.steps.size())});
    }
  }

  std::vector<Block*> all;
  all.reserve(blocks.size());
  for (Block& block : blocks) all.push_back(&block);
  (reuse && all.size() <= kMostToPlaceBySize ? place_by_size : place_in_order)(std::move(all));

  for (const Block& block : blocks) plan.arena_floats = std::max(plan.arena_floats, block.end());
  for (std::size_t id = 0; id < plan.buffers.size(); ++id) {
    if (!plan.buffers[id].kept && plan.buffers[id].whole == kNoBuffer)
      plan.buffers[id].offset = blocks[block_of[id]].offset;
  }
}

}  // namespace lungo
