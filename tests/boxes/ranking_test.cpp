// What a block does with ranked items, against the standard library and the host's NMS.
#include <gtest/gtest.h>

#include "boxes/block_nms.hpp"
#include "lungo/random.hpp"

namespace lungo::test {
namespace {

TEST(Ranking, FindsTheBestWhateverTheirSignsAndTies) {
  const std::array<float, 8> scores = {-INFINITY, -2, -0.0F, 0, 1e-30F, 1, 1.0000001F, INFINITY};
  for (int seed = 0; seed < 60; ++seed) {
    const Random random(seed);
    const Index count = seed * 11L;
    const auto score_of = [&](Index i) { return scores[random.below(i, 8)]; };
    std::vector<Index> wanted;
    for (Index i = 0; i < count; ++i) {
      if (i % 3 != 0) wanted.push_back(i);
    }
    std::ranges::stable_sort(wanted, std::greater(), score_of);
    const Index most = random.below(-2, count + 1);
    wanted.resize(std::min(most, std::ssize(wanted)));

    std::vector<RankKey> scratch(most);
    std::vector<RankKey> best(most);
    best.resize(Block().rank_best(
        count, most, [&](Index i) { return i % 3 != 0 ? rank_key(score_of(i), i) : 0; },
        scratch.data(), best.data()));
    std::vector<Index> found(best.size());
    std::ranges::transform(best, found.begin(), index_in);
    EXPECT_EQ(found, wanted) << seed;
  }
}

TEST(Ranking, SuppressesAsTheHostDoes) {
  std::vector<ScoredBox> all;
  for (int i = 0; i < 500; ++i) {
    const Random random(i);
    all.push_back({static_cast<float>(-i), 0, i,
                   Box::around(random.uniform(0), random.uniform(1), 0.2F, 0.3F)});
  }
  for (const Nms& rule : {Nms{0.3F}, Nms{.threshold = 0.9F, .eta = 0.99F}, Nms{.most_kept = 7}}) {
    std::vector<Index> wanted;
    for (const ScoredBox& one : suppress(all, rule)) wanted.push_back(one.index);
    std::vector<Box> kept(all.size());
    std::vector<Index> found;
    suppress(
        Block(), std::ssize(all), rule, [&](Index i) { return all[i].box; }, kept.data(),
        [&](Index i, Index /*place*/) { found.push_back(i); });
    EXPECT_EQ(found, wanted);
  }
}

}  // namespace
}  // namespace lungo::test
