// Rows join one at a time, each along the shortest path of reduced costs to a free column (Jonker
// and Volgenant, 1987). Each row also has a column of its own, of no cost, which stands for no
// pair.
#include "video/assignment.hpp"

#include <algorithm>
#include <limits>

namespace lungo::video {
namespace {

class Pairing {
 public:
  explicit Pairing(const std::vector<std::vector<float>>& gains)
      : gains_(gains),
        real_(static_cast<int>(gains[0].size())),
        row_potentials_(gains.size()),
        column_potentials_(real_ + gains.size()),
        row_of_(column_potentials_.size(), kUnpaired) {}

  void add(int new_row) {
    const auto columns = static_cast<int>(row_of_.size());
    std::vector<double> distances(columns, std::numeric_limits<double>::infinity());
    std::vector<int> came_from(columns, kUnpaired);
    std::vector<bool> is_reached(columns);
    int column = kUnpaired;
    double distance = 0;
    for (int row = new_row; row != kUnpaired; row = row_of_[column]) {
      int nearest = kUnpaired;
      for (int next = 0; next < columns; ++next) {
        if (is_reached[next]) continue;
        const double through =
            distance + cost(row, next) - row_potentials_[row] - column_potentials_[next];
        if (through < distances[next]) {
          distances[next] = through;
          came_from[next] = column;
        }
        if (nearest == kUnpaired || distances[next] < distances[nearest]) nearest = next;
      }
      column = nearest;
      distance = distances[column];
      is_reached[column] = true;
    }

    row_potentials_[new_row] += distance;
    for (int other = 0; other < columns; ++other) {
      if (!is_reached[other] || other == column) continue;
      row_potentials_[row_of_[other]] += distance - distances[other];
      column_potentials_[other] -= distance - distances[other];
    }
    for (; column != kUnpaired; column = came_from[column])
      row_of_[column] = came_from[column] == kUnpaired ? new_row : row_of_[came_from[column]];
  }

  std::vector<int> columns_by_row() const {
    std::vector<int> columns(gains_.size(), kUnpaired);
    for (int column = 0; column < real_; ++column) {
      if (row_of_[column] != kUnpaired) columns[row_of_[column]] = column;
    }
    return columns;
  }

 private:
  double cost(int row, int column) const {
    if (column < real_ && gains_[row][column] > 0) return -gains_[row][column];
    return column == real_ + row ? 0 : std::numeric_limits<double>::infinity();
  }

  const std::vector<std::vector<float>>& gains_;
  int real_;
  std::vector<double> row_potentials_;
  std::vector<double> column_potentials_;
  std::vector<int> row_of_;
};

}  // namespace

std::vector<int> best_pairing(const std::vector<std::vector<float>>& gains) {
  if (gains.empty()) return {};
  Pairing pairing(gains);
  for (int row = 0; row < std::ssize(gains); ++row) pairing.add(row);
  return pairing.columns_by_row();
}

}  // namespace lungo::video
